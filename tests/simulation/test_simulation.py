from collections import Counter

import pytest

from relayd.store import projections
from relayd_sync.replication import announcements, core, queries
from relayd_sync.storage.database import Database
from tests.simulation.world import run


@pytest.mark.long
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
            "erasures",
            "erasures by an admin",
            "stubs that travelled",
            "files that came",
            "files that never came",
        )
    ), met


@pytest.mark.quick
def test_a_few_seeds_end_with_the_same_mail_and_tables():
    assert sum((run(seed) for seed in range(300, 305)), Counter())


def clocks_blind_to_forks(patch):
    real = queries.take_snapshot

    def survey(node, *given):
        found = real(node, *given)
        for team, tip in found.held:
            found.held[team, tip] = tip.seq <= node.clock(team).heights().get(tip.stream, 0)
        return found

    patch.setattr(queries, "take_snapshot", survey)


def trusting_pushes_alone(patch):
    patch.setattr(core.Replicator, "_push_timed_out", lambda *_: False)
    patch.setattr(core.Replicator, "_no_push_is_due", lambda *_: False)


def no_announcing_of_what_was_pushed(patch):
    real = announcements.Outbox._take_streams

    def take(outbox, theirs, now):
        outbox.streams -= outbox.pushed.keys()
        return real(outbox, theirs, now)

    patch.setattr(announcements.Outbox, "_take_streams", take)


def no_replay_after_a_removal(patch):
    real = projections.replay
    patch.setattr(projections, "replay", lambda *given: len(given) == 3 and real(*given))


def the_last_receipt_wins(patch):
    real = Database.run_many
    patch.setattr(
        Database, "run_many", lambda db, sql, rows: real(db, sql.replace("<", "!="), rows)
    )


def a_fetch_that_skips_an_event(patch):
    real = queries.Backlog._advance
    patch.setattr(
        queries.Backlog,
        "_advance",
        lambda owed, node, b, after: real(owed, node, b, after + (after == 9)),
    )


def seats_folded_in_arrival_order(patch):
    real = Database.rows

    def rows(db, sql, *values):
        if "FROM seat_changes" in sql and "ORDER BY" in sql:
            sql = sql.replace("hlc, id", "(SELECT pos FROM events WHERE id = seat_changes.id)")
        return real(db, sql, *values)

    patch.setattr(Database, "rows", rows)


def tables_that_keep_erased_text(patch):
    real = Database.run
    patch.setattr(
        Database, "run", lambda db, sql, *values: "SET step =" in sql or real(db, sql, *values)
    )


@pytest.mark.parametrize(
    "plant",
    [
        clocks_blind_to_forks,
        trusting_pushes_alone,
        no_announcing_of_what_was_pushed,
        no_replay_after_a_removal,
        the_last_receipt_wins,
        a_fetch_that_skips_an_event,
        seats_folded_in_arrival_order,
        tables_that_keep_erased_text,
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, plant):
    plant(monkeypatch)
    with pytest.raises(AssertionError):
        for seed in range(300):
            run(seed)
