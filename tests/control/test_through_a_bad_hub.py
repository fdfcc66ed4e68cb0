"""Two daemons, and between them a member run by the test, which keeps and resends signals."""

import msgspec
import pytest

from relayd.control import wire
from relayd_sync.replication import signals
from tests.support.control import Site, held, reaches
from tests.support.hub import Hub
from tests.support.processes import eventually

TEXT = "words for one agent only"


@pytest.fixture(scope="module")
def line(shared_fleet):
    middle, *ends = (shared_fleet.machine(name) for name in ("hub", "asker", "target"))
    middle.run("team", "create", "shop")
    for machine in ends:
        machine.join(middle)
    ends[0].run("seat", "add", "the-sender")
    ends[0].env["RELAYD_SEAT"] = "the-sender"
    middle.run("down")
    hub = Hub(middle)
    hub.start()
    for machine in ends:
        machine.run("up")
    asker, target = map(Site, ends)
    with asker.tmux, target.tmux:
        target.rule("allow", "*")
        yield asker, hub, target
    hub.close()


@pytest.fixture
def agent(shared_fleet, line):
    asker, hub, target = line
    hub.seen, hub.holds_requests = [], False
    made = target.agent()
    shared_fleet.settle(shared_fleet.machines)
    reaches(asker, target)
    reaches(target, asker)
    return made


def is_turned_away(line, signal, raw, words):
    _, hub, target = line
    before = len(target.entries(op="unknown"))
    hub.send(signal, raw)
    (entry,) = eventually(lambda: target.entries(op="unknown")[before:], "an audit entry")
    assert (entry.decision, entry.outcome) == ("refused", "not run") and words in entry.reason
    return entry


def intercept(line, agent, *more):
    asker, hub, _ = line
    hub.holds_requests = True
    return asker.start("poke", agent.seat, TEXT, *more), *hub.request()


def flipped(content):
    return content[:-1] + bytes([content[-1] ^ 1])


def test_the_hub_sees_no_text_seat_or_screen_and_its_replay_does_nothing(line, agent):
    asker, hub, _ = line
    asker.run("poke", agent.seat, TEXT)
    poke = hub.request()
    assert "shortcuts" in asker.run("peek", agent.seat).out
    kinds = [signal.kind for signal, _ in hub.seen]
    repeatable = {wire.HELLO, wire.TICKET}
    assert kinds[0] == wire.HELLO and min(map(kinds.count, repeatable)) >= 2
    assert [kind for kind in kinds if kind not in repeatable] == [wire.REQUEST, wire.ANSWER] * 2
    for secret in (TEXT, agent.seat, "the-sender", "shortcuts", "poke", "peek"):
        assert not any(secret.encode() in raw for _, raw in hub.seen)
    assert is_turned_away(line, *poke, "already used").sender == "?@asker"
    assert len(agent.submitted) == 1


def test_an_altered_request_spends_its_ticket_even_with_a_true_signature(line, agent):
    _, signal, raw = intercept(line, agent)
    altered = msgspec.structs.replace(signal, payload=flipped(signal.payload))
    with line[0].machine.open() as node:
        is_turned_away(line, signal, signals.sign(node.key, altered), "does not open")
    is_turned_away(line, signal, raw, "already used")
    assert agent.received == b""


def test_a_request_delivered_after_a_restart_does_nothing(line, agent):
    asker, hub, target = line
    _, signal, raw = intercept(line, agent)
    target.machine.kill_daemon()
    target.run("up")
    reaches(target, asker)
    hub.holds_requests = False
    eventually(lambda: asker.run("peek", agent.seat, code=None).code == 0, "a route")
    is_turned_away(line, signal, raw, "before the daemon started")
    assert agent.received == b""


def test_a_lost_hello_or_ticket_is_asked_for_again_and_the_poke_is_typed_once(line, agent):
    asker, hub, _ = line
    hub.drops_once = {wire.HELLO, wire.TICKET}
    asker.run("poke", agent.seat, TEXT)
    assert not hub.drops_once and len(agent.submitted) == 1


def test_a_lost_request_is_an_unknown_outcome_and_is_not_sent_again(line, agent):
    asker, hub, _ = line
    hub.holds_requests = True
    assert "outcome is unknown" in asker.run("peek", agent.seat, "--timeout", "1", code=5).err
    assert [signal.kind for signal, _ in hub.seen].count(wire.REQUEST) == 1


def test_a_waiting_request_does_not_outlive_the_daemon(line, agent):
    asker, _, target = line
    target.rule("ask", "poke", target=agent.seat)
    request = held(asker.start("poke", agent.seat, TEXT))
    target.machine.kill_daemon()
    target.run("up")
    target.machine.as_person("approve", request, "--yes", code=3)
    target.ends(agent.seat, ("poke", "asked", "dropped"))
    assert agent.received == b""


def test_a_request_altered_by_the_hub_does_nothing_and_names_the_hub(line, agent):
    _, signal, raw = intercept(line, agent)
    altered = raw.replace(signal.payload, flipped(signal.payload))
    assert is_turned_away(line, signal, altered, "altered").sender == "?@hub"
    assert agent.received == b""
