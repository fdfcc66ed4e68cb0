"""Nodes that changed one task while apart. They are in this process, and sync when told to."""

import random
from contextlib import suppress
from itertools import permutations

import pytest

from relayd.access import membership
from relayd.mail.messages import history
from relayd.seats.caller import Caller
from relayd.seats.manage import add_seat, person_seat
from relayd.seats.remove import remove_seat
from relayd.store import projections
from relayd.tasks import claims, updates, views
from relayd.tasks.format1_compat import format1_state
from relayd.tasks.history import TaskHistory
from relayd.tasks.model import HELD, MANUAL_MOVES
from relayd.tasks.tables import TABLES
from relayd.tasks.updates import Edit
from relayd_auth.errors import BadInput, NotFound, Refused
from tests.tasks.nodes import Nodes, do_duties
from tests.tasks.test_rules import add, make

pytestmark = pytest.mark.quick


@pytest.fixture
def nodes(fleet):
    with Nodes(fleet, "alice", "bob", "carol") as made:
        yield made


def told(actor):
    mail = (each for each in history(actor.team, 0) if not each.stale)
    return [each.subject for each in mail if each.sender == "relayd" and actor.address in each.to]


def play(actor, task, moves):
    for move in moves.split():
        make(actor, task, move)


@pytest.mark.parametrize(
    ("ours", "late", "state"),
    [
        ("claim done", "claim", "done"),
        ("claim done", "claim handover claim block", "done"),
        ("claim done", "claim cancel reopen", "done"),
        ("claim handover", "claim", "handed_over"),
        ("claim block", "claim release claim", "blocked"),
        ("claim cancel", "claim", "cancelled"),
        ("claim done reopen", "claim", "ready"),
    ],
)
def test_a_late_claim_undoes_nothing_and_its_seat_is_told(nodes, ours, late, state):
    tasks = [add(nodes["alice"]) for _ in range(6)]
    nodes.sync()
    for task in tasks:
        play(nodes["alice"], task, ours)
        play(nodes["bob"], task, late)
    nodes.sync()
    for task in tasks:
        assert {views.get(actor.seats, task).state for actor in nodes} == {state}
        assert told(nodes["bob"]).count(f"Your claim on the task {task[:12]} does not stand") == 1
        assert state in HELD or in_format_1(nodes["carol"], task) == state
    assert not told(nodes["alice"])
    if state == "done":
        play(nodes["bob"], tasks[0], "reopen claim")
        nodes.sync()
        assert views.get(nodes["alice"].seats, tasks[0]).owner == "bob"


def test_a_claim_outlives_a_rival_that_let_go(nodes):
    task = add(nodes["alice"])
    nodes.sync()
    play(nodes["alice"], task, "claim")
    play(nodes["bob"], task, "claim release")
    nodes.sync()
    assert {views.get(actor.seats, task).owner for actor in nodes} == {"alice"}
    assert not told(nodes["alice"])


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_arrival_has_no_say(nodes, seed):
    pick = random.Random(seed)
    tasks = [add(nodes["alice"]) for _ in range(3)]
    nodes.sync()
    for _ in range(200):
        (actor, other), (task, needed) = pick.sample(list(nodes), 2), pick.sample(tasks, 2)
        edits = [Edit(title=f"{pick.random()}"), Edit(after=[needed]), Edit(not_after=[needed])]
        with suppress(Refused, BadInput):
            if pick.random() < 0.3:
                updates.change(actor, task, pick.choice(edits))
            else:
                make(actor, task, pick.choice([*MANUAL_MOVES, "handover", *["claim"] * 4]))
        if pick.random() < 0.15:
            nodes.carry(actor.node, other.node)
    nodes.sync()
    projections.rebuild(nodes["carol"].node)
    for task in tasks:
        first, *rest = (views.get(actor.seats, task) for actor in nodes)
        assert rest == [first, first]
        recent = views.get(nodes["alice"].seats, task, last=10)
        assert recent.history == first.history[recent.earlier :]
    for table in set(TABLES) - {"task_steps"}:
        first, *rest = (set(actor.node.db.rows(f"SELECT * FROM {table}")) for actor in nodes)
        assert rest == [first, first]


def test_a_removed_nodes_tasks_are_anyones(nodes):
    person_seat(nodes["bob"].team, "root")
    add_seat(nodes["bob"].team, "mover")
    nodes.sync()
    held, handed, kept = (add(nodes["alice"]) for _ in range(3))
    meant = [add(nodes["alice"], assignee=name) for name in ("bob", "root@bob")]
    nodes.sync()
    play(nodes["bob"], held, "claim block")
    play(nodes["bob"], handed, "claim handover")
    play(nodes.actor("bob", "mover"), kept, "claim")
    nodes.sync()
    add_seat(nodes["carol"].team, "mover", takeover=True)
    nodes.sync()
    membership.remove_node(nodes["alice"].node, Caller(), "bob")
    nodes.sync()
    assert "node was removed" in views.get(nodes["alice"].seats, held).reason
    assert {claims.claim_next(nodes["carol"]).id for _ in range(4)} == {held, handed, *meant}
    assert views.get(nodes["alice"].seats, kept).owner == "mover"


def test_a_removed_seat_lets_go_unless_it_was_taken_over(nodes):
    add_seat(nodes["bob"].team, "mover")
    held, kept = add(nodes["bob"], assignee="bob"), add(nodes["bob"])
    play(nodes["bob"], held, "claim")
    play(nodes.actor("bob", "mover"), kept, "claim")
    nodes.sync()
    add_seat(nodes["carol"].team, "mover", takeover=True)
    remove_seat(nodes["bob"].team, "bob")
    nodes.sync()
    assert "bob held it, and was removed" in views.get(nodes["alice"].seats, held).reason
    assert claims.claim_next(nodes["alice"]).id == held
    assert views.get(nodes["alice"].seats, kept).owner == "mover"
    remove_seat(nodes["carol"].team, "mover")
    nodes.sync()
    assert claims.claim_next(nodes["alice"]).id == kept


def test_a_task_for_a_person_means_that_person_on_that_node(nodes):
    for actor in nodes:
        person_seat(actor.team, "root")
    nodes.sync()
    task = add(nodes["alice"], assignee="root@bob")
    nodes.sync()
    meant, namesake = nodes.actor("bob", "root@"), nodes.actor("alice", "root@")
    assert {views.get(actor.seats, task).assignee for actor in nodes} == {"root@bob"}
    assert told(meant) == [f"The task {task[:12]} is ready for root@bob"] and not told(namesake)
    with pytest.raises(NotFound):
        claims.claim_next(namesake)
    assert claims.claim_next(meant).id == task


def in_format_1(actor, task):
    return format1_state(TaskHistory(actor.node, bytes.fromhex(task)).stored)[0]


@pytest.mark.parametrize(
    ("ours", "late", "state"),
    [
        ("claim handover shelve", "claim", "backlog"),
        ("claim done reopen", "claim handover", "ready"),
        ("claim handover", "shelve", "ready"),  # as near as it can come with no claim
    ],
)
def test_format_1_is_corrected_where_that_takes_several_moves(nodes, ours, late, state):
    task = add(nodes["alice"])
    nodes.sync()
    updates.note(nodes["alice"], task, "This puts the late moves first in the task's order.")
    play(nodes["alice"], task, ours)
    play(nodes["bob"], task, late)
    nodes.sync()
    assert in_format_1(nodes["carol"], task) == state


@pytest.mark.parametrize("seed", range(3))
def test_corrections_that_cross_come_to_rest(nodes, seed):
    pick = random.Random(seed)
    tasks = [add(nodes["alice"]) for _ in range(8)]
    nodes.sync()
    for _ in range(250):
        actor, other = pick.sample(list(nodes), 2)
        with suppress(Refused):
            make(actor, pick.choice(tasks), pick.choice([*MANUAL_MOVES, "handover", "claim"]))
        if pick.random() < 0.1:
            nodes.carry(actor.node, other.node)
            do_duties(other.node)
    everyone = [actor.node for actor in nodes]
    for _ in range(4):  # in each round, every node corrects before it hears the others do so
        for source, target in permutations(everyone, 2):
            nodes.carry(source, target)
        for node in everyone:
            do_duties(node)
    assert not any(nodes.carry(*pair) for pair in permutations(everyone, 2))
    for task in tasks:
        state, old = views.get(nodes["bob"].seats, task).state, in_format_1(nodes["bob"], task)
        assert state in (old, *HELD) or (state, old) == ("handed_over", "ready")
