"""The team's key: who gets it, when it changes, and what a removed node can do about it."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest

from relayd.access.membership import admit, create_team
from relayd.common.home import Home
from relayd.store.node import Node
from relayd.teams.events import NodeLeft, NodeRemoved, NodeReturned
from relayd_auth.keys import SigningKey
from relayd_sync.broker.connection import connect
from relayd_sync.broker.key_ring import KeyRing
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.sealing import OVERHEAD, Altered, UnknownKey
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.storage.roster_state import RosterState

TEAM = bytes(range(32))


def roster(members, outsiders=(), departures=()):
    ids = frozenset(bytes([each]) * 32 for each in departures)
    members, outsiders = (frozenset(each.public for each in keys) for keys in (members, outsiders))
    return RosterState(0, members, outsiders, ids, ids)


class Rings:
    """Every node reads all that is published, as a removed one with its credentials could."""

    def __init__(self, size):
        self.keys = [SigningKey.generate() for _ in range(size)]
        self.of = {key: KeyRing(key, TEAM) for key in self.keys}

    def seal(self, node, known):
        ring = self.of[node]
        new = [] if ring.current(known) else ring.new_key(known)
        for grants in [*new, *ring.missing_grants(known)]:
            for each in self.of.values():
                each.take(grants)
        return ring.seal(ring.current(known), "subject", b"text")

    def readers(self, sealed):
        def reads(key):
            try:
                return self.of[key].open("subject", sealed) == b"text"
            except UnknownKey:
                return False

        return set(filter(reads, self.keys))


@pytest.mark.quick
def test_a_removed_node_gets_no_later_key_and_cannot_push_its_own():
    rings = Rings(4)
    a, b, late, gone = rings.keys
    before, after = roster(rings.keys), roster([a, b, late], [gone], [1])
    first = rings.seal(gone, before)
    assert rings.readers(rings.seal(a, before)) == set(rings.keys)

    # Its own keys claim to know of the removal, and of more.
    for claim in (roster(rings.keys, [gone], [1]), roster(rings.keys, [gone], [1, 2, 3])):
        assert rings.readers(rings.seal(gone, claim)) == set(rings.keys)
    assert rings.readers(rings.seal(a, after)) == {a, b, late}
    assert rings.seal(a, after)[:16] == rings.seal(b, after)[:16]
    assert rings.readers(first) == set(rings.keys)

    # A node that has the new key and not yet the news does not pass the key on.
    rings.seal(late, before)
    assert rings.readers(rings.seal(a, after)) == {a, b, late}
    assert not rings.of[a].is_shut_out(after)


@pytest.mark.quick
def test_two_removals_on_either_side_of_a_partition_end_in_a_key_without_both():
    rings = Rings(4)
    a, b, x, y = rings.keys
    assert rings.readers(rings.seal(a, roster([a, b, y], [x], [1]))) == {a, b, y}
    assert rings.readers(rings.seal(b, roster([a, b, x], [y], [2]))) == {a, b, x}
    assert rings.readers(rings.seal(a, roster([a, b], [x, y], [1, 2]))) == {a, b}
    assert rings.of[x].is_shut_out(roster(rings.keys))


@pytest.mark.quick
def test_any_changed_byte_or_subject_is_noticed_and_a_large_team_fits_the_payload_limit():
    rings = Rings(2)
    known, ring = roster(rings.keys), rings.of[rings.keys[0]]
    sealed = rings.seal(rings.keys[0], known)
    assert len(sealed) == len(b"text") + OVERHEAD
    (grants,) = ring.new_key(known)

    def spoiled(data):
        for at in range(len(data)):
            yield data[:at]
            yield data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    for each in spoiled(sealed):
        with pytest.raises((Altered, UnknownKey)):
            ring.open("subject", each)
    for each in spoiled(grants):
        with pytest.raises(Altered):
            ring.take(each)
    with pytest.raises(Altered):
        ring.open("other", sealed)
    with pytest.raises(Altered):
        KeyRing(rings.keys[0], bytes(32)).take(grants)

    crowd = {SigningKey.generate().public for _ in range(900)} | {bytes(32)}  # and a useless key
    messages = ring.new_key(msgspec.structs.replace(known, members=frozenset(crowd)))
    assert len(messages) == 3 and max(map(len, messages)) < 50_000


def test_keys_outlast_sleep_races_leaving_and_a_wiped_broker(broker, tmp_path):
    """The nodes share one store, so that they differ only in their keys."""
    a, b, sleeper, leaver, gone = (SigningKey.generate() for _ in range(5))

    def team_keys(key, connection):
        async def read(job):
            return job(node)

        troubles = []
        session = SimpleNamespace(
            team=team,
            connection=connection,
            store=SimpleNamespace(key=key, read=read),
            report_trouble=lambda source, error, seconds=None: troubles.append(error.state),
            report_lie=lambda what: troubles.append("lying"),
            clear_trouble=lambda source: None,
        )
        keys = TeamKeys(session)
        keys.session, keys.troubles = session, troubles
        return keys

    def leave():
        own, node.key = node.key, leaver
        with node.transaction():
            node.db.run("DELETE FROM writers")
            node.record(team, NodeLeft())
            node.db.run("DELETE FROM writers")
        node.key = own

    async def readers(sealed, connection):
        found = set()
        for key in (a, b, sleeper, leaver, gone):
            try:
                assert await team_keys(key, connection).open("s", sealed) == b"text"
                found.add(key)
            except UnknownKey:
                pass
        return found

    async def scenario():
        stream = BrokerNames(team).stream("keys")
        async with connect(broker.setting) as connection:
            awake = [team_keys(key, connection) for key in (a, b)]

            async def seal():
                one, other = await asyncio.gather(*(each.seal("s", b"text") for each in awake))
                assert one[:16] == other[:16]
                return await readers(one, connection)

            assert await seal() == {a, b, sleeper, leaver, gone}
            node.record(team, NodeRemoved(gone.public, ()))
            assert await seal() == {a, b, sleeper, leaver}
            leave()
            assert await seal() == {a, b, sleeper}
            node.record(team, NodeReturned(leaver.public))
            assert await seal() == {a, b, sleeper, leaver}
            leave()
            assert await seal() == {a, b, sleeper}
            assert (await connection.stream_state(stream)).messages == 6  # one is for the return
        for secret in (team, a.public, gone.public, b"relayd.broker"):
            assert secret not in broker.stored_bytes()
            assert secret.hex().encode() not in broker.stored_bytes()

        broker.servers[0].wipe()
        async with connect(broker.setting) as connection:
            for each in awake:
                each.session.connection = connection
            assert await seal() == {a, b, sleeper}
            await connection.purge(stream, BrokerNames(team).subject("keys"))
            await connection.publish(BrokerNames(team).subject("keys"), b"junk")
            await awake[0]._check(connection)
            assert await seal() == {a, b, sleeper}
            assert awake[0].troubles == ["lying"]

    with closing(Node.open(Home(str(tmp_path / "home")), "founder")) as node:
        team = create_team(node, "shop")[0].id
        for number, key in enumerate((a, b, sleeper, leaver, gone)):
            admit(node, team, key.public, f"node{number}")
        asyncio.run(scenario())
