"""Importing a long agmsg history."""

import time

from bench.stores import prose
from bench.timing import megabytes, start
from relayd.common.times import rfc3339
from tests.support.imports import Agmsg

MESSAGES = 100_000


def timed_import(machine, folder):
    """Its seconds and its peak memory."""
    began, peak = time.perf_counter(), 0
    process = start([*machine.command, "import", "agmsg", folder], machine.env)
    while process.poll() is None:
        # Not the usage that wait4 reports, which starts from this process's own peak.
        with open(f"/proc/{process.pid}/status") as status:
            marks = [int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM")]
        peak = max([peak, *marks])
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - began, peak


def measure(fleet):
    figures = []
    for count in (MESSAGES // 10, MESSAGES):
        machine, store = fleet.machine("mover"), Agmsg(fleet.folder / f"agmsg{count}")
        with store.db:
            for number in range(count):
                row = store.send(prose(), at=rfc3339(1_780_000_000_000 + number * 1000))
                if number % 10:
                    store.mark_read(row)
        figures.append(timed_import(machine, store.folder))
    (_, tenth_peak), (seconds, peak) = figures
    again, _ = timed_import(machine, store.folder)
    with machine.open() as node:
        assert node.db.value("SELECT count(*) FROM messages") == MESSAGES
    yield (
        f"importing {MESSAGES:,} agmsg messages of 500 bytes",
        f"{MESSAGES / seconds:,.0f} a second",
        f"running it again takes {again / seconds:.0%} as long",
    )
    yield (
        "peak memory of that import",
        megabytes(peak),
        f"{peak / tenth_peak:.2f} times that of a tenth as many",
    )
