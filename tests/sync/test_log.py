"""The log and its wire formats, under a team of plain nodes that apply nothing."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayd_auth.keys import SigningKey
from relayd_sync.replication import frames, queries
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events, log
from relayd_sync.storage.database import Database
from relayd_sync.storage.events import ProtocolViolation


class PlainLog(log.Log):
    def __init__(self, key=None):
        super().__init__(Database(":memory:"), key or SigningKey.generate())
        self.db.run(log.TABLES)
        self.waiting = OrphanBuffer()
        self.applied = []

    def apply(self, entry):
        self.applied.append(entry.event.payload)

    def after_ingest(self, team):
        pass

    def may_write(self, team, author):
        return True

    def readers(self):
        return {}

    def admit_invited(self, *request):
        raise NotImplementedError

    def write(self, team, payload=b""):
        with self.transaction():
            return self.append(team, "test", payload)

    def raw(self, entry):
        return self.db.value("SELECT raw FROM events WHERE id = ?", entry.id)

    def take(self, team, raws):
        return ingest(self, team, [events.check(team, raw) for raw in raws], self.waiting)

    def fetch(self, team, other):
        """Return how many events crossed."""
        tips = queries.missing_tips(self, team, other.clock(team).tips)
        have = queries.sample_held_ids(self, team, tips)
        batches = queries.backlog(other, team, [tip.id for tip in tips], have)
        raws = [raw for batch in batches for raw in batch.events]
        assert self.take(team, raws).orphan is None
        return len(raws)


@pytest.fixture
def a():
    return PlainLog()


@pytest.fixture
def team(a):
    return a.write(None, b"first").id


def test_a_fetch_moves_only_what_is_missing(a, team):
    b = PlainLog()
    for _ in range(2500):
        a.write(team)
    assert b.fetch(team, a) == 2501
    b.write(team)
    a.write(team)
    assert (a.fetch(team, b), b.fetch(team, a), b.fetch(team, a)) == (1, 1, 0)
    assert a.clock(team) == b.clock(team)


@pytest.mark.quick
def test_an_answer_that_overtakes_its_question_waits_for_it(a, team):
    b, c = PlainLog(), PlainLog()
    c.fetch(team, a)
    question = a.write(team, b"question")
    b.fetch(team, a)
    answer = b.write(team, b"answer")
    assert c.take(team, [b.raw(answer)]).orphan.id == answer.id
    assert c.take(team, [a.raw(question)]).stored == 2
    assert c.applied == [b"first", b"question", b"answer"]


@pytest.mark.quick
def test_third_nodes_exchange_both_branches_of_a_fork_and_little_else(a, team):
    for _ in range(300):
        a.write(team)
    twin, b, c = PlainLog(a.key), PlainLog(), PlainLog()
    twin.db.connection.deserialize("main", a.db.connection.serialize("main"))
    for _ in range(3):
        a.write(team, b"one")
        twin.write(team, b"other")
    b.fetch(team, a)
    c.fetch(team, twin)
    assert b.fetch(team, c) < 10 and c.fetch(team, b) < 10
    assert b.clock(team) == c.clock(team) and len(b.clock(team).tips) == 2
    forked = a.write(team).event.stream
    a.fetch(team, b)
    assert a.write(team).event.stream != forked


@pytest.mark.quick
def test_a_clock_that_is_years_behind_still_orders_an_answer_last(a, team):
    b = PlainLog()
    b.now = lambda: 0.0
    question = a.write(team)
    b.fetch(team, a)
    answer = b.write(team)
    assert answer.event.hlc > question.event.hlc and a.fetch(team, b) == 1


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"seq": 9}, "gap"), ({"hlc": 1}, "time"), ({"hlc": 2**62}, "time")],
)
@pytest.mark.quick
def test_a_signed_event_that_does_not_fit_its_parents_is_refused(a, team, change, complaint):
    b = PlainLog()
    b.fetch(team, a)
    bent = msgspec.structs.replace(a.write(team).event, **change)
    outcome = b.take(team, [events.sign(a.key, bent).raw])
    assert outcome.stored == 0 and complaint in outcome.refused


@pytest.mark.quick
def test_no_byte_of_an_event_can_be_changed(a, team):
    raw = a.raw(a.write(team, b"payload"))
    for index in range(len(raw)):
        with pytest.raises(ProtocolViolation):
            events.check(team, raw[:index] + bytes([raw[index] ^ 1]) + raw[index + 1 :])
    with pytest.raises(ProtocolViolation, match="another team"):
        events.check(bytes(32), raw)


@given(st.lists(st.lists(st.binary(max_size=40), max_size=3), max_size=4), st.integers(1, 50))
@pytest.mark.quick
def test_frames_come_out_whole_however_they_are_cut(contents, step):
    sent = [frames.EventBatch(bytes(32), each) for each in contents]
    from_a_later_release = b"\0\0\0\2\x63?"
    stream = from_a_later_release.join(map(frames.encode, sent))
    reader = frames.FrameReader()
    pieces = (stream[start : start + step] for start in range(0, len(stream), step))
    assert [frame for piece in pieces for frame in reader.feed(piece)] == sent
