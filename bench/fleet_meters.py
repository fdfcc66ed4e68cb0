"""Running many real daemons in one team, and counting their bytes and CPU."""

import os
import re
import statistics
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import NamedTuple

from bench.stores import prose
from bench.timing import cpu_seconds, daemon_process, until
from relayd_api.client import Client
from relayd_sync.links.report import reachable_nodes
from tests.support.fleet import Fleet
from tests.support.star import build_team

IDLE_S = 60  # the longest period of anything that a node sends unasked
_REST_S = 1.0  # so that the work which a daemon gathers up is counted for each message


def sizes(*usual):
    chosen = os.environ.get("FLEET_SIZES")
    return [int(size) for size in chosen.split(",")] if chosen else usual


def kilobytes(size):
    return f"{size / 1e3:.1f} kB"


class Cost(NamedTuple):
    """Each node's TCP payload, sent and received, and its seconds of CPU."""

    traffic: list[float]
    cpu: list[float]

    def of_others(self):
        """The means of all but the first node."""
        return statistics.mean(self.traffic[1:]), statistics.mean(self.cpu[1:])


def _traffic_by_process():
    """Linux counts the bytes of each open TCP connection."""
    listing = subprocess.run(["ss", "-tinpHO"], capture_output=True, text=True, check=True).stdout
    totals = Counter()
    for line in listing.splitlines():
        if pid := re.search(r"pid=(\d+)", line):
            totals[int(pid[1])] += sum(map(int, re.findall(r"bytes_(?:sent|received):(\d+)", line)))
    return totals


class RunningTeam(ExitStack):
    """A team of this size, whose nodes all end with the `with` block."""

    def __init__(self, folder, size):
        super().__init__()
        self.machines = build_team(self.enter_context(closing(Fleet(folder))), size)
        self.nodes = [self.enter_context(machine.open()) for machine in self.machines]
        (self.team,) = self.nodes[0].readers()
        self.sent = []
        self._idle = Cost([0] * size, [0] * size)

    def start(self, machines, *, listen=False):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda each: each.listen() if listen else each.run("up"), machines))

    def wait_until_quiet(self):
        """Until each reaches all the others, and their greetings have ended."""
        for machine in self.machines:
            until(lambda each=machine: self._reaches_all(each), pause=0.5)
        time.sleep(5)
        for _ in range(40):  # A team that never rests is measured as it is.
            if statistics.mean(self._spent(lambda: time.sleep(3)).cpu) < 0.03:
                break

    def _reaches_all(self, machine):
        return len(reachable_nodes(machine.home.link_report, self.team)) == len(self.nodes) - 1

    def wait_until_level(self):
        def clocks():
            for node in self.nodes:
                with node.db.snapshot():
                    yield node.clock(self.team)

        until(lambda: len(set(clocks())) == 1, pause=0.2)

    def _spent(self, work):
        daemons = list(map(daemon_process, self.machines))
        traffic, cpu = _traffic_by_process(), list(map(cpu_seconds, daemons))
        work()
        later = _traffic_by_process()
        return Cost(
            [later[each.pid] - traffic[each.pid] for each in daemons],
            [cpu_seconds(each) - before for each, before in zip(daemons, cpu, strict=True)],
        )

    def idle_cost(self):
        """For each second. Later costs are given without it."""
        spent = self._spent(lambda: time.sleep(IDLE_S))
        self._idle = Cost(*([each / IDLE_S for each in column] for column in spent))
        return self._idle

    def cost_of(self, action, times):
        """For one action, with all that it causes, until every node holds the same."""

        def work():
            for number in range(times):
                action(number)
                self.wait_until_level()
                time.sleep(_REST_S)

        began = time.monotonic()
        spent, seconds = self._spent(work), time.monotonic() - began
        return Cost(
            *(
                [(total - rate * seconds) / times for total, rate in zip(*pair, strict=True)]
                for pair in zip(spent, self._idle, strict=True)
            )
        )

    def _other(self, number):
        return self.machines[1 + number % (len(self.machines) - 1)]

    def send(self, number):
        """All but the first node write in turn, each to the next."""
        sender, body = self._other(number), f"{len(self.sent)} {prose()}".strip()
        with Client(sender.home) as client:
            client.team("shop", sender.name).send(self._other(number + 1).name, body)
        self.sent.append(body)

    def add_tasks(self, count):
        with Client(self.machines[0].home) as client:
            for number in range(count):
                client.team("shop", "n0").tasks.add(f"Task {number}")
        self.wait_until_level()
        time.sleep(3)

    def claim(self, number):
        with Client(self._other(number).home) as client:
            client.team("shop", self._other(number).name).tasks.next(confirm=True)

    def count_events(self):
        return self.nodes[0].db.value("SELECT count(*) FROM events")

    def check_mail(self):
        """Every node holds each message once, and each has its recipient's receipt."""
        for node in self.nodes:
            until(lambda node=node: not node.db.value("SELECT sum(in_transit) FROM mail_counts"), 1)
            held = node.db.column("SELECT kind FROM events WHERE kind = 'mail.send'")
            assert len(held) == len(self.sent), f"{node.name} holds {len(held)}"
        assert sorted(self.machines[-1].bodies()) == sorted(self.sent)
        self.wait_until_level()
