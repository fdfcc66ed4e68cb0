"""The faults. Each does its harm to a `Trial`, ends it, and returns what it measured."""

import errno
import os
import random
import signal
import time
from contextlib import contextmanager
from itertools import cycle, islice

from relayd.daemon.record import running_daemon
from tests.faults.trial import PATIENCE_S
from tests.support.processes import eventually

SMALL_DISK_MIB = 24
_BACKLOG = 300
_BIG_BODY = 16_000  # a backlog of these takes several batches, so a kill falls between or in them


def kill_daemons_during_sends(trial, kills):
    """Both nodes send without pause, and no send may fail."""
    chance = random.Random(0)
    with trial.sending(*trial.hosts):
        for victim in islice(cycle(trial.hosts), kills):
            time.sleep(chance.uniform(0, 0.6))
            victim.kill_daemon()
            trial.restart(victim)
    return {"kills": kills}


def kill_commands(trial, kills):
    """Each killed send is repeated with its key, as a careful caller would."""
    chance, host = random.Random(0), trial.laptop
    (body := host.folder / "body").write_text("x" * 100_000)
    killed = stored = 0
    ways = cycle([("--file", body), ("hello",)])  # written by the command; by the daemon
    while killed < kills:
        arguments = next(ways)
        label, began = trial.label(), time.monotonic()
        assert trial.start_send(host, label, *arguments).finish().code == 0
        takes_s = time.monotonic() - began
        trial.accepted.add(label)

        label = trial.label()
        keyed = (*arguments, "--key", label, "--json")
        command = trial.start_send(host, label, *keyed)
        time.sleep(takes_s * chance.uniform(0.6, 1))  # the write comes last
        command.kill()
        if command.finish().code != 0:
            killed += 1
            stored += trial.start_send(host, label, *keyed).finish().json()["duplicate"]
        trial.accepted.add(label)
    return {"kills": kills, "of them after the commit": stored}


def kill_daemons_during_catch_up(trial, kills):
    """A kill counts only if the receiver had stored part of the backlog, and not all of it."""
    chance, counted = random.Random(0), 0
    victim = trial.laptop
    victim.kill_daemon()
    with trial.server.open() as sender, trial.laptop.open() as receiver:
        (team,) = sender.readers()

        def behind():
            return receiver.clock(team).behind(sender.clock(team))

        for _ in range(5 * kills):
            trial.send_many(trial.server, max(1, _BACKLOG - behind()), _BIG_BODY)
            before, deadline = behind(), time.monotonic() + PATIENCE_S
            trial.restart(victim)
            while behind() == before:
                assert time.monotonic() < deadline, "the catch-up did not resume"
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.02))
            victim = trial.hosts[counted % 2]
            pid = running_daemon(victim.home).pid
            os.kill(pid, signal.SIGSTOP)  # so that it dies at the moment that is judged
            counted += behind() > 0
            victim.kill_daemon()
            if counted == kills:
                break
    assert counted == kills, "the catch-up kept finishing before the kill"
    trial.restart(victim)
    return {"kills": kills}


def silent_link(trial, longer_s=0):
    """Every packet vanishes, until both ends have noticed and for `longer_s` after that."""
    eventually(lambda: all(map(trial.is_linked, trial.hosts)), "the link")
    with trial.net.dropping(100):
        began = time.monotonic()
        for host in trial.hosts:
            trial.send(host)
        eventually(lambda: not any(map(trial.is_linked, trial.hosts)), "both to notice", PATIENCE_S)
        noticed_s = time.monotonic() - began
        assert [link["state"] for link in trial.laptop.json("status")["links"]] == ["away"]
        time.sleep(longer_s)
    return {"noticed (s)": noticed_s, "mail again (s)": _seconds_to_settle(trial)}


def stopped_daemon(trial, victim, seconds):
    """SIGSTOP in the middle of a transfer, as when a laptop's lid closes."""
    other, pid = trial.other(victim), running_daemon(victim.home).pid
    with victim.open() as node:
        for host in (victim, other):
            trial.send_many(host, _BACKLOG, _BIG_BODY)
        # Stopped while it holds the write lock, it would hold up local sends until it resumed.
        with node.transaction():
            os.kill(pid, signal.SIGSTOP)
    try:
        resume_at = time.monotonic() + seconds
        for host in trial.hosts:
            trial.send(host)
        time.sleep(max(0, resume_at - time.monotonic()))
    finally:
        os.kill(pid, signal.SIGCONT)
    return {"mail again (s)": _seconds_to_settle(trial)}


def packet_loss(trial, sends, backlog):
    with trial.net.dropping(10):
        began = time.monotonic()
        trial.send_many(trial.server, backlog, 500)
        for host in islice(cycle(trial.hosts), sends):
            trial.send(host)
        trial.settle()
        dropped = trial.net.dropped()
    assert dropped
    return {"packets dropped": dropped, "all delivered (s)": time.monotonic() - began}


def full_disk_on_sender(trial):
    host = trial.laptop
    (body := host.folder / "body").write_text("x" * 1_000_000)
    with _full(host):
        for _ in range(SMALL_DISK_MIB):  # the write-ahead log may have room to use again
            label = trial.label()
            if (result := trial.start_send(host, label, "--file", body).finish()).code:
                break
            trial.accepted.add(label)
        assert result.code == 1 and "disk is full" in result.err, result.err
    # The refusal said that nothing was stored, so sending it again must not double it.
    assert trial.start_send(host, label, "--file", body).finish().code == 0
    trial.accepted.add(label)
    return {"mail again (s)": _seconds_to_settle(trial)}


def full_disk_on_receiver(trial):
    sender, receiver = trial.hosts
    with _full(receiver):
        trial.send_many(sender, 6, 1_000_000)
        assert "Free some space" in receiver.run("status", "--check", code=1).out
        receiver.run("sync", "--timeout", "3", code=5)  # it tries, and cannot get level
        last = sender.json("history", "--limit", "1")[0]["id"]
        assert sender.receipts(last) == {receiver.name: "stored"}
    recovered_s = _seconds_to_settle(trial)
    assert sender.receipts(last) == {receiver.name: "replicated"}
    return {"mail again (s)": recovered_s}


def many_writers(trial, rounds, writers=20):
    """Each command writes the store itself, while the daemon stores the other node's mail."""
    with trial.sending(trial.server):
        for _ in range(rounds):
            labels = [trial.label() for _ in range(writers)]
            commands = [trial.start_send(trial.laptop, label) for label in labels]
            for command in commands:
                command.stdin.write(b"x" * 100_000)  # more than a pipe holds: it is now reading
                command.stdin.flush()
            for command in commands:  # the end of the body lets them all go at once
                command.close_stdin()
            for command in commands:
                result = command.finish()
                assert result.code == 0, result.err
            trial.accepted.update(labels)
    return {"commands": rounds * writers}


def _seconds_to_settle(trial):
    began = time.monotonic()
    trial.settle()
    return time.monotonic() - began


@contextmanager
def _full(host):
    with open(host.home / "ballast", "wb", buffering=0) as ballast:
        try:
            for _ in range(SMALL_DISK_MIB + 1):
                ballast.write(bytes(2**20))
        except OSError as error:
            assert error.errno == errno.ENOSPC
        yield
    os.unlink(ballast.name)
