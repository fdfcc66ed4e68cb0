from collections import Counter

import pytest

from relayd import derive
from relayd_sync import core, outgoing
from relayd_sync.database import Database
from tests.simulation.world import run


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_every_member_ends_with_the_same_mail_and_tables(first):
    met = Counter()
    for seed in range(first, first + 100):
        try:
            met += run(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    hard_cases = ("forks", "restore", "clone", "jumble", "takeovers", "messages after removal")
    assert all(
        met[case]
        for case in (
            *hard_cases,
            "crashes inside a transaction",
            "lost claims",
            "lost edits",
            "broken cycles",
        )
    ), met


def clocks_blind_to_forks(patch):
    real = outgoing.survey

    def survey(node, doubtful):
        found = real(node, doubtful)
        for team, tip in found.held:
            found.held[team, tip] = tip.seq <= node.clock(team).heights().get(tip.stream, 0)
        return found

    patch.setattr(outgoing, "survey", survey)


def trusting_pushes_alone(patch):
    patch.setattr(core.Replicator, "_has_waited_in_vain", lambda *_: False)
    patch.setattr(core.Replicator, "_no_push_is_due", lambda *_: False)


def no_replay_after_a_removal(patch):
    real = derive.replay
    patch.setattr(derive, "replay", lambda *given: len(given) == 3 and real(*given))


def the_last_receipt_wins(patch):
    real = Database.run_many
    patch.setattr(
        Database, "run_many", lambda db, sql, rows: real(db, sql.replace("<", "!="), rows)
    )


def a_fetch_that_skips_an_event(patch):
    real = outgoing._positions
    patch.setattr(
        outgoing,
        "_positions",
        lambda node, b, after, last: real(node, b, after + (after == 9), last),
    )


def seats_folded_in_arrival_order(patch):
    real = Database.rows

    def rows(db, sql, *values):
        if "FROM seat_changes" in sql:
            sql = sql.replace("hlc, id", "(SELECT pos FROM events WHERE id = seat_changes.id)")
        return real(db, sql, *values)

    patch.setattr(Database, "rows", rows)


@pytest.mark.parametrize(
    "plant",
    [
        clocks_blind_to_forks,
        trusting_pushes_alone,
        no_replay_after_a_removal,
        the_last_receipt_wins,
        a_fetch_that_skips_an_event,
        seats_folded_in_arrival_order,
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, plant):
    plant(monkeypatch)
    with pytest.raises(AssertionError):
        for seed in range(300):
            run(seed)
