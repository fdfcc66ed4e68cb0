"""Joining a team through its broker, with real nodes and a real server."""

import asyncio

import msgspec
import pytest

from relayd_auth.invitations import Invitation
from relayd_sync.broker.connection import connect
from relayd_sync.broker.join_messages import JoinSubjects
from relayd_sync.broker.settings import saved_brokers
from tests.support.processes import eventually


def on_broker(broker, job):
    async def run():
        async with connect(broker.setting) as connection:
            return await job(connection)

    return asyncio.run(run())


def members(machine):
    with machine.open() as node:
        (keys,) = node.readers().values()
        return len(keys)


@pytest.mark.long
def test_a_node_joins_while_its_inviter_sleeps_and_is_shut_out_once_removed(fleet, broker):
    desk, laptop, other = (fleet.machine(name) for name in ("mydesk", "mylaptop", "myother"))
    desk.run("team", "create", "ourshop")
    desk.run("seat", "add", "planner")
    broker.set_on(desk)
    invited = desk.run("team", "invite")
    assert f"--broker {broker.url}" in invited.err and "--expires" in invited.err
    token, expired = invited.out.strip(), desk.run("team", "invite", "--expires", "0.001s").out
    invitation = Invitation.parse(token)
    join = ("team", "join", "--broker", broker.url)
    subjects = JoinSubjects(invitation.team, invitation.inviter)

    # The two are never awake together.
    assert laptop.json(*join, token, "--timeout", "0")["waiting"]
    eventually(lambda: "has not answered" in laptop.run("status").out, "status to say so")
    assert "On mylaptop: This node is still" in laptop.run("attention", code=None).out
    laptop.run("down")
    (request,) = on_broker(broker, lambda c: c.read_stored(subjects.stream, subjects.questions))
    desk.run("sync")
    laptop.run("sync")
    assert "planner" in laptop.seats() and members(desk) == members(laptop) == 2
    assert not laptop.json(*join, token)["waiting"]

    desk.run("up")
    wrong = msgspec.structs.replace(invitation, secret=bytes(16)).token()
    for bad, cause in ((token, "already used"), (wrong, "no such"), (expired, "expired")):
        assert cause in other.run(*join, bad, code=4).err
    with other.open() as node:
        assert node.readers() == saved_brokers(node) == {}
    assert "one way" in other.run(*join, token, "--at", "127.0.0.1:1", code=2).err

    # The broker cannot bring a node back by playing its request again.
    laptop.run("team", "leave")
    eventually(lambda: members(desk) == 1, "the news of the leaving")
    on_broker(broker, lambda c: c.publish(request.subject, request.data))
    desk.run("sync")
    assert members(desk) == 1
    assert not laptop.json(*join, desk.run("team", "invite").out)["waiting"]

    desk.run("team", "remove-node", "mylaptop")
    desk.send("planner", "planner", "after the removal")
    desk.run("sync")
    eventually(lambda: "was removed" in laptop.run("status", code=None).out, "status to say so")
    assert laptop.bodies() == []
    stored = broker.stored_bytes()
    for secret in (b"mydesk", b"mylaptop", b"ourshop", invitation.secret, invitation.inviter):
        assert secret not in stored
