"""Cost, counted in SQLite's steps, at one size and at ten times that."""

import pytest

from relayd.store import projections
from relayd.tasks import claims, updates, views
from relayd.tasks.model import Handover, TaskFields
from relayd.tasks.tables import load_task
from relayd.tasks.updates import Edit
from tests.tasks.nodes import Nodes, do_duties
from tests.tasks.test_rules import add


def steps(node, action):
    ticks = []
    node.db.connection.set_progress_handler(lambda: bool(ticks.append(1)), 1)
    action()
    node.db.connection.set_progress_handler(None)
    return len(ticks)


def hand_on(actor, task, number):
    updates.record_change(actor, task, move="claim")
    claim, made = load_task(actor.node, task).holder.id, Handover(state="s", next_action="n")
    updates.record_change(actor, task, move="handover", claim=claim, handover=made)


def depend(actor, task, number):
    other = (bytes.fromhex(add(actor)),)
    updates.record_change(actor, task, after=other)
    updates.record_change(actor, task, not_after=other)


CHANGES = {
    "notes": lambda actor, task, number: updates.record_change(actor, task, note=f"{number}"),
    "edits": lambda actor, task, n: updates.record_change(
        actor, task, fields=TaskFields(title=f"{n}")
    ),
    "handovers": hand_on,
    "dependencies": depend,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_costs_the_same_after_a_long_history_on_both_sides(fleet, change):
    def costs(size):
        with Nodes(fleet, f"a{size}", f"b{size}") as nodes:
            a, b = nodes
            task = bytes.fromhex(add(a))
            nodes.sync()
            for actor in (a, b):
                with actor.node.transaction():
                    for number in range(size):
                        change(actor, task, number)
            return (
                steps(a.node, lambda: nodes.carry(b.node, a.node)) / size,
                steps(a.node, lambda: projections.rebuild(a.node)) / size,
                steps(a.node, lambda: updates.note(a, task.hex(), "one more", last=10)),
            )

    assert all(large < 1.5 * small for small, large in zip(costs(20), costs(200), strict=True))


def test_cost_follows_what_is_shown_or_changed_and_not_the_number_of_tasks(fleet):
    def costs(size):
        with Nodes(fleet, f"a{size}") as nodes:
            (a,) = nodes
            with a.node.transaction():
                for _ in range(size):
                    claims.claim(a, add(a))
                    claims.move(a, add(a), "done")
                    task = add(a, tag="nobody")
            add(a)
            nodes.sync()
            actions = (
                lambda: views.list_tasks(a.seats, limit=10),
                lambda: views.board_column(a.seats, "done", 10, 0),
                lambda: views.get(a.seats, task),
                lambda: claims.claim_next(a),
                lambda: updates.change(a, task, Edit(after=[add(a)])),
                lambda: do_duties(a.node),
            )
            return [steps(a.node, action) for action in actions]

    growth = [large / small for small, large in zip(costs(30), costs(300), strict=True)]
    assert max(growth) < 1.5, growth
