"""25 real nodes as a star and as a mesh, and what a link costs the hub."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

from bench.stores import prose
from bench.timing import cpu_seconds, daemon_process, idle_share, megabytes, ms, until
from relayd.seats.manage import add_seat
from relayd.teams import membership
from relayd.teams.directory import find_team
from relayd_api.client import Client
from relayd_sync.dials import Dial, save_dial
from relayd_sync.report import read_report

NODES = 25
MESSAGES = 100


def counters(machine):
    with Client(machine.home) as client, client.stream("GET", "/metrics") as response:
        text = response.read().decode()
    return [
        float(re.search(rf"^relayd_events_{name}_total (\S+)", text, re.M)[1])
        for name in ("received", "stored")
    ]


def link(fleet, machines, pairs):
    for dialler, listener in pairs:
        with dialler.open() as node, listener.open() as other:
            save_dial(node, Dial(other.me, at=listener.address))

    def all_up():
        links = [each for m in machines for each in read_report(m.home.link_report).links]
        return all(each.state == "up" for each in links) and len(links) >= 2 * len(pairs)

    until(all_up, pause=0.5)
    fleet.settle(machines)


def talk(fleet, machines, shape):
    """Each node in turn writes to the next, five times a second."""
    time.sleep(5)
    before, began = list(map(counters, machines)), time.perf_counter()
    for number in range(MESSAGES):
        sender, recipient = (machines[(number + step) % NODES] for step in (0, 1))
        with Client(sender.home) as client:
            client.team("shop", sender.name).send(recipient.name, prose())
        time.sleep(0.2)
    fleet.settle(machines)
    seconds = time.perf_counter() - began
    for machine in machines:
        assert len(machine.bodies()) % MESSAGES == 0
    after = list(map(counters, machines))
    received, stored = (
        sum(a[i] - b[i] for a, b in zip(after, before, strict=True)) for i in (0, 1)
    )
    return (
        f"{NODES} nodes as a {shape}, {MESSAGES} messages at 5 a second",
        f"all level {seconds:.0f} s after the first",
        f"each event received {received / stored:.2f} times per node",
    )


def measure(fleet):
    hub, *spokes = machines = [fleet.machine(f"n{number}") for number in range(NODES)]
    with hub.open() as founder:
        team, _ = membership.create_team(founder, "shop")
        for spoke in spokes:
            with spoke.open() as node:
                membership.admit(founder, team.id, node.me, node.name)
                membership.expect_team(node, team.id, team.name, founder.me)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda machine: machine.listen(), machines))
    daemon = daemon_process(hub)
    counters(hub)
    alone, idle_alone = daemon.memory_info().rss, idle_share(daemon, 10)
    link(fleet, machines, [(spoke, hub) for spoke in spokes])
    for machine in machines:
        with machine.open() as node:
            add_seat(find_team(node, "shop"), machine.name)
    fleet.settle(machines)

    time.sleep(3)
    idle, spent = idle_share(daemon, 10), cpu_seconds(daemon)
    yield talk(fleet, machines, "star")
    links, spent = len(spokes), cpu_seconds(daemon) - spent
    yield (
        "a hub's cost per link",
        f"{ms(spent / MESSAGES / links)} of CPU per message with its receipt",
        f"{(daemon.memory_info().rss - alone) / links / 1e6:.2f} MB "
        f"({megabytes(alone)} with none); {(idle - idle_alone) / links:.3%} of a core when idle",
    )
    link(fleet, machines, list(itertools.combinations(spokes, 2)))
    yield talk(fleet, machines, "full mesh")
