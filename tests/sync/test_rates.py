"""Real daemons with low limits: a flood is slowed and named where it enters, and only there."""

import asyncio
import os

import msgspec

from relayd.teams.directory import find_team
from relayd_sync.links.report import read_report
from relayd_sync.replication import frames, signals
from relayd_sync.storage.clock import Clock
from tests.support.mock_peer import MockPeer
from tests.support.patched import problems, restart_patched
from tests.support.processes import eventually


def limit(machine, what, burst, rate):
    restart_patched(
        machine,
        "from relayd_sync.replication.peer_limits import LIMITS;"
        f"LIMITS[{what!r}] = {burst}, {rate}",
    )


def write(machine, count):
    with machine.open() as node, node.transaction():
        team = find_team(node, "shop").id
        for _ in range(count):
            node.append(team, "test.note", b"")


def held(machine):
    with machine.open() as node:
        return node.db.value("SELECT count(*) FROM events WHERE kind = 'test.note'")


def is_named(machine, name, what):
    said = f"The node {name} passed the rate limit on {what}"
    return any(said in each for each in problems(machine))


def test_a_flood_of_events_waits_while_other_mail_passes(fleet):
    honest, hub, noisy = fleet.line(honest="alice", hub="bob", noisy="carol")
    for machine in (honest, hub):
        limit(machine, "events", 500, 1)
    write(noisy, 5000)
    eventually(lambda: is_named(hub, "noisy", "events"), "the hub to name it")
    hub.send("bob", "alice", "there")
    honest.send("alice", "bob", "back")
    eventually(lambda: "there" in honest.bodies() and "back" in hub.bodies(), "mail")
    assert 500 < held(honest) < 5000
    assert (problems(honest), len(problems(hub)), problems(noisy)) == ([], 1, [])
    limit(hub, "events", 500, 2000)
    fleet.settle([honest, hub, noisy])
    assert held(honest) == 5000 and problems(honest) == problems(noisy) == []


def test_a_first_sync_is_free(fleet):
    founder, newcomer = fleet.machine("founder"), fleet.machine("newcomer")
    founder.run("team", "create", "shop")
    write(founder, 3000)
    limit(newcomer, "events", 100, 1)
    newcomer.join(founder)
    fleet.settle([founder, newcomer])
    assert held(newcomer) == 3000 and problems(newcomer) == []


def test_floods_of_signals_and_links_are_named(fleet):
    hub, honest = fleet.line(hub="alice", honest="bob")
    restart_patched(
        hub,
        "from relayd_sync.replication.peer_limits import LIMITS\n"
        "LIMITS.update({'signals': (50, 200), 'new links': (3, 1)})",
    )
    limit(honest, "signals", 50, 1)

    async def script():
        mock = await (await (await MockPeer(hub, "noisy").connect()).join()).link()
        await mock.send(frames.Announce(mock.team, Clock(), {}, frozenset()))
        await asyncio.to_thread(eventually, lambda: is_heard_of(mock), "the routes")
        for _ in range(300):
            signal = signals.Signal(mock.team, mock.key.public, None, os.urandom(16), 0, "x", b"")
            await mock.send(frames.SignalFrame(signals.sign(mock.key, signal), 0))
        await asyncio.to_thread(eventually, lambda: is_named(hub, "noisy", "signals"))
        for _ in range(6):
            again = await (await MockPeer(hub, "noisy", mock.key).connect()).link()
            again.connection.close()
            await again.dropped()

    def is_heard_of(mock):
        contacts = read_report(honest.home.link_report).contacts
        return mock.key.public in contacts.get(mock.team, {})

    asyncio.run(script())
    eventually(lambda: is_named(hub, "noisy", "new links"), "the hub to name it")
    assert len(problems(hub)) == 2 and problems(honest) == []


def test_neighbours_state_their_capability(fleet):
    one, _ = fleet.line(one="alice", two="bob")

    def stated():
        teams = read_report(one.home.link_report).contacts.values()
        return [contact.capability for team in teams for contact in team.values()]

    eventually(lambda: stated() == [frames.CAPABILITY], "the capability")
    format_1 = msgspec.msgpack.encode({"version": "0.1.0"})
    assert msgspec.msgpack.decode(format_1, type=frames.Hello).capability == 1
