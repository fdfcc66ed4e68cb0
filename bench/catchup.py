"""Catching up after a long absence, and what the daemon costs in 20 teams."""

import time
from contextlib import closing

from bench import hcom
from bench.stores import fill, prose
from bench.timing import command, cpu_seconds, daemon_process, idle_share, megabytes, timed, until
from relayd.access import membership
from relayd_auth.keys import SigningKey

MESSAGES = 100_000
SYNCED_MESSAGES = 30_000
HCOM_MESSAGES = 500
TEAMS = 20


def bare_checks_per_second():
    """The best of many, since a shared host can run a core at half speed for seconds."""
    key, message = SigningKey.generate().private, prose().encode()
    public, signature = key.public_key(), key.sign(message)
    return max(
        500 / timed(lambda: [public.verify(signature, message) for _ in range(500)])
        for _ in range(100)
    )


def hcom_figures(fleet):
    with closing(hcom.Pair(fleet)) as pair:
        pair.far.run("relay", "daemon", "stop")
        for _ in range(HCOM_MESSAGES):
            command([*pair.broadcast, prose()], pair.near.env)()
        began = time.perf_counter()
        pair.far.run("relay", "daemon", "start")
        pair.wait_for(HCOM_MESSAGES)
        rate = HCOM_MESSAGES / (time.perf_counter() - began)
        return rate, pair.daemon(pair.far).memory_info().rss


def until_synced(fleet, their_rate):
    near, far = fleet.line(near="alice", far="bob")
    far.run("down")
    fill(near, SYNCED_MESSAGES)
    rate = SYNCED_MESSAGES / timed(lambda: (far.run("up"), far.run("sync", "--timeout", "600")))
    with far.open() as node:
        assert node.db.value("SELECT sum(unread) FROM mail_counts") == SYNCED_MESSAGES
    for machine in (near, far):
        machine.run("down")
    return (
        f"catching up on {SYNCED_MESSAGES:,}, from `up` until `sync` returns",
        f"{rate:,.0f} a second",
        f"hcom {their_rate:.0f} a second: {rate / their_rate:.0f} times faster",
    )


def measure(fleet):
    their_rate, their_memory = hcom_figures(fleet)
    yield until_synced(fleet, their_rate)
    near, far = fleet.line(near="alice", far="bob")
    with near.open() as founder, far.open() as member:
        for number in range(1, TEAMS):
            team, _ = membership.create_team(founder, f"team{number}")
            membership.admit(founder, team.id, member.me, member.name)
            membership.record_pending_team(member, team.id, team.name, founder.me)
    fleet.settle([near, far])
    time.sleep(2)
    daemon = daemon_process(far)
    yield f"idle daemon in {TEAMS} teams: CPU", f"{idle_share(daemon):.2%} of a core", ""
    memory = daemon.memory_info().rss
    yield (
        f"idle daemon in {TEAMS} teams: memory",
        megabytes(memory),
        f"hcom {megabytes(their_memory)}",
    )

    far.run("down")
    fill(near, MESSAGES)
    checks, sender = bare_checks_per_second(), daemon_process(near)
    sender_before, began = cpu_seconds(sender), time.perf_counter()
    far.run("up")
    daemon, sizes = daemon_process(far), []
    with far.open() as node:

        def caught_up():
            sizes.append(daemon.memory_info().rss)
            return node.db.value("SELECT sum(unread) FROM mail_counts") == MESSAGES

        until(caught_up, pause=0.05)
    rate = MESSAGES / (time.perf_counter() - began)
    receiving, sending = cpu_seconds(daemon), cpu_seconds(sender) - sender_before
    yield (
        f"catching up on {MESSAGES:,} messages of 500 bytes, from `up`",
        f"{rate:,.0f} a second",
        f"hcom, over {HCOM_MESSAGES}, {their_rate:.0f} a second: "
        f"{rate / their_rate:.0f} times faster; "
        f"{rate / checks:.0%} of {checks:,.0f} bare Ed25519 checks a second",
    )
    yield (
        "CPU for each of those messages: receiver · sender",
        f"{receiving / MESSAGES * 1e6:.0f} · {sending / MESSAGES * 1e6:.0f} µs",
        f"a bare check {1e6 / checks:.0f} µs",
    )
    yield "daemon's peak memory during that catch-up", megabytes(max(sizes)), ""
