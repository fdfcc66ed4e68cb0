"""Mixed operations through every door of a daemon, after which it must hold no more than before."""

import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.soak_clients import Clients
from bench.timing import megabytes
from relayd.daemon.memory import RELEASE_EVERY_S
from relayd_api.client import Client
from tests.support.fleet import RELAYD

OPERATIONS = 50_000
WARM_UP = 5_000
DESCRIPTORS = 256
TOLERANCE = 0.1
AT_ONCE = 8
# How many of each in 1,000 operations. Each runs at least twice in any run.
MIX = {
    Clients.http_kept_alive: 250,
    Clients.http_once: 170,
    Clients.hook: 170,
    Clients.mcp_call: 120,
    Clients.abandoned_request: 120,
    Clients.send_command: 40,
    Clients.page: 35,
    Clients.abandoned_command: 30,
    Clients.abandoned_stream: 20,
    Clients.mcp_session: 20,
    Clients.metrics: 10,
    Clients.new_client: 10,
    Clients.sync: 2,
    Clients.flap: 1,
    Clients.spawn_and_stop: 1,
    Clients.killed_waiter: 1,
}
_METRICS = {
    "descriptors": "process_open_fds",
    "threads": "relayd_threads",
    "tasks": "relayd_asyncio_tasks",
    "memory": "process_resident_memory_bytes",
}
_LIMITED = ("sh", "-c", f'ulimit -n {DESCRIPTORS} && exec "$@"', "sh", RELAYD)
_REST_S = RELEASE_EVERY_S + 1  # Both levels are taken after the daemon has released memory.
_RESTS = 3  # together, longer than a request may outlive its client


def run(clients, count, seed):
    work = [each for each, share in MIX.items() for _ in range(max(2, count * share // 1000))]
    random.Random(seed).shuffle(work)

    def operate(number):
        work[number](clients, random.Random(f"{seed} {number}"))

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(operate, range(len(work))))
    return len(work)


def scrape(machine):
    with Client(machine.home) as client, client.stream("GET", "/metrics") as response:
        text = response.read().decode()
    values = {name: float(value) for name, value in re.findall(r"^(\w+) (\S+)$", text, re.M)}
    assert values["process_max_fds"] == DESCRIPTORS
    held = {what: values[name] for what, name in _METRICS.items()}
    return held | {"named pipes": len(os.listdir(machine.home.bells))}


def at_rest(machines):
    """The least that each daemon holds over a few seconds, which leaves out work in passing."""
    least, end = {}, time.monotonic() + _REST_S
    while time.monotonic() < end:
        for machine in machines:
            for what, value in scrape(machine).items():
                least[machine.name, what] = min(value, least.get((machine.name, what), value))
        time.sleep(0.3)
    return least


def soak(fleet, operations, warm_up):
    """Return the number of operations, and the levels before and after. It fails on growth."""
    clients = Clients(fleet, _LIMITED)

    def phase(count, seed):
        done = run(clients, count, seed)
        clients.owner.team("shop", "alice").send("bob", "A commit removes dead named pipes.")
        fleet.settle(clients.machines)
        return done

    phase(warm_up, seed=1)
    before = at_rest(clients.machines)
    done = phase(operations, seed=2)
    for _ in range(_RESTS):
        after = at_rest(clients.machines)
        grown = [
            f"{what} of {name} went from {level:,.0f} to {after[name, what]:,.0f}"
            for (name, what), level in before.items()
            if after[name, what] > level * (1 + TOLERANCE)
        ]
        if not grown:
            break
    assert not grown, f"A leak, in {done:,} operations: {'; '.join(grown)}"
    for machine in clients.machines:
        log = Path(machine.home.daemon_log).read_text()
        assert "Traceback" not in log, f"{machine.name} logged a failure:\n{log[-6000:]}"
    return done, before, after


def measure(fleet):
    done, before, after = soak(fleet, OPERATIONS, WARM_UP)
    for (name, what), level in before.items():
        shown = megabytes if what == "memory" else "{:.0f}".format
        yield (
            f"{what} of the node `{name}` after {done:,} operations",
            shown(after[name, what]),
            f"{shown(level)} after warming up",
        )
