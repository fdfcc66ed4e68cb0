"""Clocks and yardsticks."""

import os
import random
import statistics
import subprocess
import sys
import time

import psutil

from relayd.daemon.record import running_daemon

BARE_PYTHON = [sys.executable, "-c", "pass"]


def ms(seconds):
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def megabytes(size):
    return f"{size / 1e6:.0f} MB"


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(works, rounds=40):
    """The median time of each. They take turns, so that a busy moment costs all alike."""
    times = [[timed(work) for work in works] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def start(argv, env, stdin=subprocess.DEVNULL):
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(list(map(os.fspath, argv)), env=env, stdin=stdin, **quiet)


def command(argv, env, stdin=b""):
    """A function that runs the command to its end."""

    def run():
        process = start(argv, env, subprocess.PIPE)
        process.communicate(stdin)
        assert process.returncode == 0, argv

    return run


def relayd(machine, *arguments, stdin=b""):
    return command([*machine.command, *arguments], machine.env, stdin)


def until(condition, pause=0.0005, timeout=600):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)


def _rests(rounds):
    pick = random.Random(0)
    for _ in range(rounds):
        # Each meets an idle pair. An even rest would fall in step with a tool that polls.
        time.sleep(pick.uniform(0.1, 0.3))
        yield


def times_at_rest(work, rounds=60):
    return sorted(timed(work) for _ in _rests(rounds))


def time_to_visible(send, newest, rounds=60):
    """From the start of each send until the far store has a newer message, sorted."""
    times = []
    for _ in _rests(rounds):
        before, began = newest(), time.perf_counter()
        process = send()
        until(lambda before=before: newest() != before, timeout=30)
        times.append(time.perf_counter() - began)
        if isinstance(process, subprocess.Popen):
            assert process.wait() == 0
    return sorted(times)


def daemon_process(machine):
    return psutil.Process(running_daemon(machine.home).pid)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def idle_share(process, seconds=20):
    """The share of one core that it takes while nothing happens."""
    before = cpu_seconds(process)
    time.sleep(seconds)
    return (cpu_seconds(process) - before) / seconds
