"""Commands on a large store, beside the same on a small one."""

from bench.stores import fill
from bench.timing import medians, ms, relayd

SMALL, LARGE = 10_000, 1_000_000
COMMANDS = (
    "send bob hello --as alice",
    "inbox --limit 20 --as bob",
    "history --limit 20",
    "status",
)


def measure(fleet):
    machines = []
    for count in (SMALL, LARGE):
        (machine,) = fleet.line(solo="alice")
        machine.run("seat", "add", "bob")
        fill(machine, count)
        machines.append(machine)
    for line in COMMANDS:
        small, large = medians([relayd(machine, *line.split()) for machine in machines], rounds=20)
        yield (
            f"`{line.partition(' --as')[0]}` at {LARGE:,} unread messages, daemon down",
            ms(large),
            f"{large / small:.2f} times its time at {SMALL:,}",
        )
