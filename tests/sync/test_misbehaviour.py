"""A real daemon, an honest neighbour, and members that send what no honest node sends."""

import asyncio
import os

import asyncssh
import msgspec
import psutil
import pytest

from relayd.daemon.record import running_daemon
from relayd.status.fleet import status
from relayd_auth.errors import Refused, RelaydError, TooLarge
from relayd_auth.keys import SigningKey
from relayd_sync.replication import frames, protocol, signals
from relayd_sync.replication.core import Replicator, StoreSnapshot, TeamSnapshot
from relayd_sync.storage.clock import Clock, Tip
from tests.support.mock_peer import MockPeer
from tests.support.processes import eventually

MB = 2**20


@pytest.fixture
def pair(fleet):
    return fleet.line(host="alice", honest="bob")


async def member(host, name):
    return await (await (await MockPeer(host, name).connect()).join()).link()


async def named(host, name, words):
    def is_named():
        with host.open() as node:
            problems = [msgspec.json.encode(each).decode() for each in status(node).problems]
        return any(name in each and words in each for each in problems)

    await asyncio.to_thread(eventually, is_named, f"status to say that {name} {words}", 45)


async def mail_flows(host, honest):
    def both_ways():
        there, back = os.urandom(4).hex(), os.urandom(4).hex()
        host.send("alice", "bob", there)
        honest.send("bob", "alice", back)
        eventually(lambda: there in honest.bodies() and back in host.bodies(), "mail", 15)

    await asyncio.to_thread(both_ways)


def resident(host):
    return psutil.Process(running_daemon(host.home).pid).memory_info().rss


def holds(host, team, signed):
    with host.open() as node:
        return node.place(team, signed.id) is not None


def altered(mock):
    raw = mock.event(payload=b"pay 100").raw
    return [frames.EventBatch(mock.team, [raw.replace(b"pay 100", b"pay 900")])]


def skipping(mock):
    first = mock.event()
    place = {"stream": first.event.stream, "prev": first.id, "hlc": first.event.hlc + 1}
    return [mock.batch(first, mock.event(seq=3, **place))]


def forged_signal(mock):
    signal = signals.Signal(mock.team, mock.host_key, None, b"n", 0, "test", b"")
    return [frames.SignalFrame(signals.sign(mock.key, signal), 0)]


REFUSED = {
    "alterer": (altered, "was altered"),
    "forger": (lambda m: [m.batch(m.event(stream=m.host_key + bytes(8)))], "another node's name"),
    "mixer": (lambda m: [m.batch(m.event(team=bytes(32)))], "event of another team"),
    "skipper": (skipping, "gap in its stream"),
    "traveller": (lambda m: [m.batch(m.event(hlc=2**62))], "impossible time"),
    "bloater": (lambda m: [m.batch(m.event(payload=bytes(3 * MB)))], "event of more than"),
    "giant": (lambda m: [b"\xff" * 4, *[bytes(MB)] * 200], "frame of 4294967295 bytes"),
    "babbler": (lambda m: [b"\0\0\0\2\2\xc1"], "frame that cannot be decoded"),
    "signaller": (forged_signal, "signal that was altered"),
    "mumbler": (lambda m: [frames.SignalFrame(bytes(99), 0)], "signal that cannot be decoded"),
}


def test_what_no_honest_node_sends_ends_the_link_and_is_named(pair):
    host, honest = pair

    async def script():
        before = resident(host)
        for name, (make, words) in REFUSED.items():
            mock = await member(host, name)
            await mock.send(*make(mock))
            await mock.dropped()
            await named(host, name, words)
        assert resident(host) - before < 60 * MB
        await mail_flows(host, honest)

    asyncio.run(script())
    shown = host.run("status", "--problems").out
    assert all(name in shown for name in REFUSED)
    with host.open() as node:
        assert node.db.value("SELECT count(*) FROM events WHERE kind = 'test.note'") == 1


def test_a_bad_payload_is_set_aside_everywhere_and_its_stream_goes_on(pair):
    host, honest = pair

    async def script():
        mock = await member(host, "sloppy")
        bad = mock.event("mail.send", b"\xc1")
        good = mock.event(stream=bad.event.stream, seq=2, prev=bad.id, hlc=bad.event.hlc + 1)
        await mock.send(mock.batch(bad, good))
        for machine in pair:
            await named(machine, "sloppy", "set aside")
            assert holds(machine, mock.team, good)
        await mail_flows(host, honest)

    asyncio.run(script())


def test_slow_faults_take_bounded_memory_and_stall_nobody(fleet, pair):
    host, honest = pair
    host.run("team", "create", "archive")

    async def script():
        deaf = await (await MockPeer(host, "deaf").connect()).join("archive")
        numb = await (await MockPeer(host, "numb").connect()).join("archive")
        with host.open() as node, node.transaction():
            owed = [node.append(deaf.team, "test.bulk", bytes(MB)) for _ in range(120)][-1]
        await deaf.link(), await numb.link()
        endless, orphans, boaster = [await member(host, n) for n in ("endless", "gap", "boaster")]
        before = resident(host)

        everything = protocol.FetchRequest(deaf.team, [owed.id], [])
        await deaf.ask_and_never_read(protocol.FETCH, everything)
        await numb.ask_and_never_read(protocol.FETCH, everything, window=2**32 - 1)
        numbness = asyncio.create_task(numb.stop_reading_the_socket())
        await endless.send((4 * MB).to_bytes(4), bytes(3 * MB))
        tips = frozenset(Tip(os.urandom(40), 2**62, os.urandom(32)) for _ in range(100))
        await boaster.send(frames.Announce(boaster.team, Clock(tips), {}, frozenset()))
        for _ in range(120):
            await orphans.send(orphans.batch(orphans.event("x", bytes(MB), deps=(os.urandom(32),))))
        grown = resident(host) - before
        print(f"the daemon grew by {grown / MB:.0f} MB")
        assert grown < 80 * MB

        await asyncio.to_thread(honest.send, "bob", "alice", "meanwhile", "--team", "shop")
        arrived = lambda: "meanwhile" in host.bodies("--team", "shop")  # noqa: E731
        await asyncio.to_thread(eventually, arrived, "honest mail", 15)
        await named(host, "gap", "left a gap")
        await named(host, "endless", "never finished")
        await named(host, "deaf", "stopped reading")
        await named(host, "numb", "stopped reading")
        await named(host, "boaster", "did not answer")
        assert resident(host) - before < 80 * MB
        numbness.cancel()

    asyncio.run(script())


def test_one_key_holds_only_a_few_links(pair):
    host, honest = pair

    async def script():
        links = [await member(host, "hydra")]
        for _ in range(7):
            links.append(await (await MockPeer(host, "hydra", links[0].key).connect()).link())
        await asyncio.gather(*(link.dropped() for link in links[:4]))
        assert not any(link.connection.ssh.is_closed() for link in links[4:])
        await mail_flows(host, honest)

    asyncio.run(script())


async def refusal(asking):
    with pytest.raises(RelaydError) as caught:
        await asking
    return type(caught.value), caught.value.cause, caught.value.next_step


def test_strangers_and_members_learn_nothing_and_get_only_the_api(solo):
    solo.run("team", "create", "secret")
    solo.listen()

    async def script():
        insider = await member(solo, "insider")
        stranger = await MockPeer(solo, "stranger", SigningKey.generate()).connect()
        with solo.open() as node:
            (secret,) = node.readers().keys() - {insider.team}
        assert (await refusal(anext(stranger.client.frames(protocol.FOLLOW))))[0] is Refused
        large = protocol.JoinRequest(secret, bytes(5000), "x")
        assert (await refusal(stranger.client.ask(protocol.JOIN, large)))[0] is TooLarge

        for mock in (insider, stranger):
            ask, answers = mock.client.ask, []
            for team in (secret, os.urandom(32)):
                fetch = await refusal(ask(protocol.FETCH, protocol.FetchRequest(team, [team], [])))
                join = await refusal(ask(protocol.JOIN, protocol.JoinRequest(team, b"guess", "x")))
                clocks = await ask(protocol.COMPARE, protocol.Clocks({team: Clock()}))
                answers.append((fetch, join, clocks))
            assert answers[0] == answers[1]
            assert secret not in clocks and fetch[0] is Refused

            ssh, port = mock.connection.ssh, int(solo.address.rpartition(":")[2])
            own_socket = str(solo.folder / "test.sock")
            server = await asyncio.start_unix_server(lambda _, writer: writer.close(), own_socket)
            for attempt in (
                ssh.create_process,
                lambda ssh=ssh: ssh.run("true"),
                ssh.start_sftp_client,
                lambda ssh=ssh, port=port: ssh.open_connection("127.0.0.1", port),
                lambda ssh=ssh, path=own_socket: ssh.open_unix_connection(path),
                lambda ssh=ssh: ssh.start_server(lambda *_: None, "127.0.0.1", 0),
                lambda ssh=ssh, path=own_socket: ssh.start_unix_server(lambda: None, path + "2"),
            ):
                with pytest.raises((asyncssh.ChannelOpenError, asyncssh.ChannelListenError)):
                    await attempt()
            server.close()

    asyncio.run(script())


@pytest.mark.quick
def test_a_link_that_always_has_news_does_not_starve_another():
    team, me, greedy, honest = (bytes([n]) * 32 for n in range(4))
    core, fetched = Replicator(me), []
    teams = {team: TeamSnapshot(Clock(), frozenset([me, greedy, honest]))}
    for link, peer in enumerate((greedy, honest)):
        core.connect(link, peer)
    core.step(StoreSnapshot(0, teams), 0)
    for now in range(1, 5):
        for link, peer in enumerate((greedy, honest)):
            clock = Clock(frozenset([Tip(peer + bytes(8), now, os.urandom(32))]))
            core.on_frame(link, frames.Announce(team, clock, {}, frozenset()))
        for fetch in core.step(
            StoreSnapshot(0, teams, dict.fromkeys(core.unconfirmed_tips(), False)), now
        ):
            fetched.append(fetch.link)
            core.fetched(fetch)
    assert fetched == [0, 1, 0, 1]
