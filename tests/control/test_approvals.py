import asyncio
import json
from functools import partial
from pathlib import Path

from relayd.control.actions import ControlRequest, Peek
from relayd.control.approvals import MAX_PER_SENDER
from relayd.control.client import ControlService
from relayd.daemon.runtime import running_links
from relayd.rooms.join_on_spawn import prepare_room_join
from relayd.seats.caller import Caller, identify
from tests.support.control import Site, held
from tests.support.processes import eventually
from tests.support.puppet import Puppet


def test_a_request_is_announced_and_shown_exactly(desk, tmp_path):
    told, agent = tmp_path / "told", desk.agent()
    command = ["sh", "-c", 'echo "$1 / $2" >>"$0"', str(told)]
    Path(desk.machine.home.config).write_text(f"[notify]\ncommand = {json.dumps(command)}\n")
    desk.rule("ask", "poke")
    watch = desk.start("approvals", "--watch", "--json")
    for text in ("first", "a\x1b[2K\u200b\nb"):
        request = held(desk.start("poke", agent.seat, text))
        shown = json.loads(watch.stdout.readline())
        assert (shown["id"], shown["text"]) == (request, text)
        announced = f"relayd: boss@desk asks to poke {agent.seat} / Run: relayd approve {request}"
        eventually(lambda said=announced: told.exists() and said in told.read_text())
    assert "  | a\\x1b[2K\\u200b\n  | b" in desk.run("deny", request).err


def test_an_agent_can_neither_approve_nor_change_the_policy(desk):
    agent, rule, puppet = desk.agent(), desk.rule("ask", "poke"), Puppet(desk.machine)
    request = held(desk.start("poke", agent.seat, "hello"))
    puppet.run("approve", request, "--yes", code=4)
    puppet.run("deny", request, code=4)
    puppet.run("policy", "add", "allow", "--op", "*", "--from", "*", code=4)
    puppet.run("policy", "remove", rule, code=4)
    desk.run("approve", request, "--yes", code=4)  # a script is no person either
    assert [each["id"] for each in desk.json("policy", "list")] == [rule]
    assert desk.story(agent.seat) == [("poke", "asked", "waiting")] and agent.received == b""


def test_a_flood_buries_no_approver_and_fills_no_log(solo):
    site = Site(solo)

    async def flood(seat):
        async with running_links(solo.home, None) as runtime:
            control, order, waiting = (
                ControlService(runtime, prepare_room_join),
                ControlRequest(seat, Peek()),
                [],
            )

            def ask(sender):
                who = partial(identify, caller=Caller(seat=sender))
                return asyncio.create_task(control.ask(who, order, waiting.append))

            asked = [ask("alice") for _ in range(200)] + [ask("bob")]
            async with asyncio.timeout(30):
                while sum(each.done() for each in asked) + len(waiting) < len(asked):
                    await asyncio.sleep(0.02)
            refusals = {each.exception().cause for each in asked if each.done()}
            return [each.sender for each in control.executor.approvals.waiting()], refusals

    with site.tmux:
        site.rule("ask", "peek")
        seat = site.agent().seat
        senders, refusals = asyncio.run(flood(seat))
        assert sorted(senders) == ["alice@solo"] * MAX_PER_SENDER + ["bob@solo"]
        assert refusals == {"There were too many requests from this sender."}
        assert len(site.entries(decision="refused")) == 1
        site.forget_rules()
        asyncio.run(flood(seat))
        assert 30 <= len(site.entries(decision="denied", sender="alice")) < 35
        assert len(site.entries(decision="denied", sender="bob")) == 1
