"""Three daemons in a line, and real tmux. The laptop listens nowhere, so it cannot be dialled."""

import re
import signal

import pytest

from tests.support.control import Site, held, reaches

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def line(shared_fleet):
    machines = shared_fleet.line(server="sam", hub="hal", laptop="lea")
    for machine, seat in zip(machines, ("sam", "hal", "lea"), strict=True):
        machine.run("up")
        machine.env["RELAYD_SEAT"] = seat
    server, hub, laptop = map(Site, machines)
    reaches(server, laptop)
    reaches(laptop, server)
    with server.tmux, hub.tmux, laptop.tmux:
        yield server, hub, laptop


class Scene:
    def __init__(self, fleet, asker, target):
        self.asker, self.target = asker, target
        self.sender = f"{asker.machine.env['RELAYD_SEAT']}@{asker.name}"
        target.forget_rules()
        self.agent = target.agent()
        self.seat = self.agent.seat
        fleet.settle(fleet.machines)

    def hold(self, op, *more):
        self.rule = self.target.rule("ask", op, self.sender)
        self.asking = self.asker.start(op, self.seat, *more)
        return held(self.asking)

    def is_refused(self, words, op, decision, outcome):
        result = self.asking.finish()
        assert result.code == 4 and words in result.err, result.err
        assert self.target.story(self.seat) == [(op, decision, outcome)]
        assert self.agent.received == b""


@pytest.fixture(params=["to the server", "to the laptop"])
def either_way(request, shared_fleet, line):
    server, _, laptop = line
    ends = (laptop, server) if request.param == "to the server" else (server, laptop)
    return Scene(shared_fleet, *ends)


@pytest.fixture
def scene(shared_fleet, line):
    return Scene(shared_fleet, line[0], line[2])


def test_denied_by_default_then_peek_is_allowed_and_poke_is_not(either_way, line):
    asker, target, seat = either_way.asker, either_way.target, either_way.seat
    refusal = asker.run("peek", seat, code=4)
    assert refusal.out == ""
    advice = re.search("relayd (policy add .*)", refusal.err)[1]
    target.run(*advice.replace(" ask ", " allow ").split())
    assert "? for shortcuts" in asker.run("peek", seat).out
    asker.run("poke", seat, "hello", code=4)
    asker.run("stop", seat, code=4)
    assert either_way.agent.received == b""
    assert target.story(seat) == [
        ("peek", "denied", "not run"),
        ("peek", "allowed", "shown"),
        ("poke", "denied", "not run"),
        ("stop", "denied", "not run"),
    ]
    assert {each.sender for each in target.entries(target=seat)} == {either_way.sender}
    assert line[1].entries() == []


def test_an_approved_poke_arrives_once_and_stamped(either_way):
    target, agent, text = either_way.target, either_way.agent, "run `make`; $(date) 你好"
    request = either_way.hold("poke", text, "--json")
    (shown,) = target.json("approvals")
    assert (shown["id"], shown["op"], shown["text"]) == (request, "poke", text)
    assert (shown["from"], shown["target"]) == (either_way.sender, agent.seat)
    assert agent.received == b""
    target.approve(request[:6])
    assert either_way.asking.finish().json()["outcome"] == "taken"
    target.machine.as_person("approve", request, "--yes", code=3)
    assert agent.submitted == [f"{either_way.sender} [relayd poke {request}] > {text}"]
    steps = [(e.decision, e.outcome) for e in target.entries(target=agent.seat, entries=True)]
    assert steps == [("asked", "waiting"), ("approved", "started"), ("approved", "taken")]


def test_a_denied_poke_and_an_expired_one_type_nothing(either_way):
    target, seat = either_way.target, either_way.seat
    target.run("deny", either_way.hold("poke", "no"))
    either_way.is_refused("denied", "poke", "denied", "not run")
    assert "expired" in either_way.asker.run("poke", seat, "late", "--timeout", "1", code=5).err
    assert target.story(seat)[1:] == [("poke", "expired", "not run")]
    assert target.json("approvals") == [] and either_way.agent.received == b""


@pytest.mark.parametrize("asked", [("poke", "for the old one"), ("stop", "--force")])
def test_a_seat_replaced_before_the_approval_is_left_alone(either_way, asked):
    request = either_way.hold(*asked)
    either_way.agent.kill()
    new = either_way.target.agent(either_way.seat)
    either_way.target.approve(request)
    either_way.is_refused("left alone", asked[0], "approved", "refused")
    new.set(busy=True)  # it lives to draw that
    assert new.received == b""


def test_a_rule_withdrawn_before_the_approval_refuses(scene):
    request = scene.hold("poke", "hello")
    scene.target.run("policy", "remove", scene.rule)
    scene.target.approve(request)
    scene.is_refused("no longer allowed", "poke", "approved", "refused")


def test_a_sender_that_goes_away_withdraws_its_request(scene):
    scene.hold("poke", "hello")
    scene.asking.kill(signal.SIGKILL)
    scene.target.ends(scene.seat, ("poke", "expired", "not run"))
    assert "withdrew" in scene.target.entries(target=scene.seat)[0].reason
    assert scene.target.json("approvals") == []


def test_a_node_removed_before_the_approval_gets_nothing(shared_fleet, line):
    """Last, since it breaks up the line."""
    server, _, laptop = line
    scene = Scene(shared_fleet, laptop, server)
    request = scene.hold("poke", "hello")
    server.run("team", "remove-node", "laptop")
    server.approve(request)
    server.ends(scene.seat, ("poke", "approved", "refused"))
    assert scene.agent.received == b""
    for site in line:
        site.run("audit", "--verify")
