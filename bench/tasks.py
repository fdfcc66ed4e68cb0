"""`task next` among many tasks, beside the same among few."""

from bench.timing import medians, ms, relayd
from relayd.seats.caller import Caller, identify
from relayd.tasks import updates

FEW, MANY = 100, 10_000


def fill(machine, count):
    """A fifth wait for another, and a fifth are for somebody else."""
    with machine.open() as node, node.transaction():
        alice, last = identify(node, Caller(seat="alice")), None
        for number in range(count):
            edit = updates.Edit(
                title=f"Task {number}",
                priority=number % 3,
                scope=[f"src/part{number}"],
                after=[last] if number % 5 == 1 else [],
                tag="others" if number % 5 == 2 else None,
            )
            last = updates.add(alice, edit).id


def measure(fleet):
    works = []
    for count in (FEW, MANY):
        (machine,) = fleet.line(solo="alice")
        fill(machine, count)
        works.append(relayd(machine, "task", "next", "--as", "alice"))
    few, many = medians(works, rounds=20)
    yield (
        f"`task next` among {MANY:,} tasks, daemon down",
        ms(many),
        f"{many / few:.2f} times its time among {FEW}",
    )
