"""The operations, in this process."""

from pathlib import Path
from typing import get_args

import pytest

from relayd.seats.caller import Caller, identify
from relayd.tasks import claims, updates, views
from relayd.tasks.model import MANUAL_MOVES, TRANSITIONS, Handover, State
from relayd.tasks.updates import Edit
from relayd_auth.errors import BadInput, NotFound, Refused

pytestmark = pytest.mark.quick
WAY_TO = {
    "backlog": ["shelve"],
    "ready": [],
    "active": ["claim"],
    "blocked": ["claim", "block"],
    "handed_over": ["claim", "handover"],
    "done": ["done"],
    "cancelled": ["cancel"],
}


@pytest.fixture
def pair(solo):
    with solo.open() as node:
        yield [identify(node, Caller(seat=name)) for name in ("alice", "bob")]


def add(actor, **fields):
    return updates.add(actor, Edit(title="a task", **fields)).id


def make(actor, task, move):
    if move == "handover":
        return claims.hand_over(actor, task, Handover(state="s", next_action="n"))
    return claims.claim(actor, task) if move == "claim" else claims.move(actor, task, move)


def test_each_move_from_each_state_is_as_the_manual_says(pair):
    alice, _ = pair
    manual = (Path(__file__).parents[2] / "docs/tasks.md").read_text()
    for move, (starts, end) in TRANSITIONS.items():
        assert f"| `{move}` | {', '.join(starts)} | {end} |" in manual
    for state in get_args(State):
        for move in (*MANUAL_MOVES, "claim", "handover"):
            task, (starts, end) = add(alice), TRANSITIONS[move]
            for earlier in WAY_TO[state]:
                make(alice, task, earlier)
            try:
                after = make(alice, task, move)
            except Refused:
                assert state not in starts and views.get(alice.seats, task).state == state
            else:
                moved = len(after.history) > len(WAY_TO[state]) + 1
                assert moved == (state in starts) and after.state == (end if moved else state)


def test_next_goes_by_priority_audience_and_dependencies(pair):
    alice, bob = pair
    plain, own, urgent = add(alice), add(alice, assignee="bob"), add(alice, priority=1)
    waiting = add(alice, priority=0, after=[plain])
    add(alice, priority=0, assignee="alice")
    with pytest.raises(BadInput, match="cycle"):
        updates.change(alice, plain, Edit(after=[waiting]))
    with pytest.raises(Refused, match="waits for"):
        claims.claim(bob, waiting)
    assert [claims.claim_next(bob).id for _ in range(3)] == [urgent, own, plain]
    with pytest.raises(NotFound):
        claims.claim_next(bob)
    with pytest.raises(Refused, match="held by bob"):
        claims.move(alice, plain, "done")
    claims.move(bob, plain, "done")
    assert claims.claim_next(bob).id == waiting


def test_an_overlapping_scope_warns(pair):
    alice, bob = pair
    claims.claim(alice, add(alice, scope=["./src/api/"]))
    for scope, overlaps in {
        "src": 1,
        "src/api/a.py": 1,
        "src/*": 1,
        ".": 1,
        "src/apiary": 0,
    }.items():
        claimed = claims.claim(bob, add(bob, scope=[scope]))
        assert sum("which alice holds" in each for each in claimed.warnings) == overlaps, scope
        claims.move(bob, claimed.id, "done")
