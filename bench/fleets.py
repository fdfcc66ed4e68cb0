"""10, 25 and 100 real nodes on one hub, and 25 as a mesh. FLEET_SIZES=5,10 chooses others."""

import itertools
import re
import time

from bench.fleet_meters import RunningTeam, kilobytes, sizes
from bench.timing import daemon_process, megabytes, ms, until
from relayd_api.client import Client
from relayd_sync.links.report import read_report
from tests.support.star import dial

MESSAGES = 12
CLAIMS = 4
BURST = 100
LARGEST_MESH = 25


def counters(machine):
    with Client(machine.home) as client, client.stream("GET", "/metrics") as response:
        text = response.read().decode()
    return [
        float(re.search(rf"^relayd_events_{name}_total (\S+)", text, re.M)[1])
        for name in ("received", "stored")
    ]


def burst(team, shape):
    before, began = list(map(counters, team.machines)), time.perf_counter()
    for number in range(BURST):
        team.send(number)
        time.sleep(0.2)
    team.wait_until_level()
    seconds = time.perf_counter() - began
    team.check_mail()
    after = list(map(counters, team.machines))
    received, stored = (
        sum(a[i] - b[i] for a, b in zip(after, before, strict=True)) for i in (0, 1)
    )
    return (
        f"{len(after)} nodes as a {shape}, {BURST} messages at up to 5 a second",
        f"all level {seconds:.0f} s after the first",
        f"each event received {received / stored:.2f} times per node",
    )


def cost_row(work, cost):
    size, (traffic, cpu) = len(cost.cpu), cost.of_others()
    return (
        f"{size} nodes on a hub: {work}",
        f"the hub {kilobytes(cost.traffic[0])} and {ms(cost.cpu[0])} of CPU",
        f"each other node {kilobytes(traffic)} and {ms(cpu)}",
    )


def on_a_hub(team, all_listen):
    hub, *spokes = team.machines
    dial([(spoke, hub) for spoke in spokes])
    team.start([hub], listen=True)
    alone = daemon_process(hub).memory_info().rss
    team.start(spokes, listen=all_listen)
    team.wait_until_quiet()
    idle, memory = team.idle_cost(), daemon_process(hub).memory_info().rss
    traffic, cpu = idle.of_others()
    yield (
        f"{len(team.machines)} nodes on a hub: idle",
        f"the hub {idle.traffic[0]:.0f} bytes a second, {idle.cpu[0]:.2%} of a core and "
        f"{megabytes(memory)} ({megabytes(alone)} with no link)",
        f"each other node {traffic:.0f} bytes a second and {cpu:.2%} of a core",
    )
    yield cost_row("a message with its receipt", team.cost_of(team.send, MESSAGES))
    team.check_mail()


def claims(team):
    team.add_tasks(CLAIMS)
    before, cost = team.count_events(), team.cost_of(team.claim, CLAIMS)
    yield cost_row(f"a confirmed claim, {(team.count_events() - before) / CLAIMS:g} events", cost)


def as_a_mesh(team):
    pairs = list(itertools.combinations(team.machines[1:], 2))
    dial(pairs)

    def links_up():
        reports = (read_report(machine.home.link_report) for machine in team.machines)
        return sum(link.state == "up" for report in reports for link in report.links)

    until(lambda: links_up() >= 2 * (len(pairs) + len(team.machines) - 1), pause=0.5)
    time.sleep(5)
    return burst(team, "full mesh")


def measure(fleet):
    chosen = sizes(10, 25, 100)
    meshed = max((size for size in chosen if size <= LARGEST_MESH), default=None)
    for size in chosen:
        with RunningTeam(fleet.folder / str(size), size) as team:
            yield from on_a_hub(team, all_listen=size == meshed)
            yield from claims(team)
            if size == meshed:
                yield burst(team, "star")
                yield as_a_mesh(team)
