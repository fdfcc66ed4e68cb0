"""Whatever a member sends is accepted, set aside or called misbehaviour. Nothing crashes."""

from contextlib import suppress
from itertools import pairwise

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import inspect

from relayd.access.membership import admit
from relayd.status.fleet import status
from relayd.store import projections
from relayd.store.payloads import all_features
from relayd_auth.keys import SigningKey
from relayd_sync.replication import frames, signals
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.storage.clock import Clock, Tip
from relayd_sync.storage.events import ProtocolViolation
from tests.support.mock_peer import heads, signed_event

KEY, TEAM = SigningKey.generate(), bytes(32)
EVENT = signed_event(KEY, TEAM, [(TEAM, 1)]).raw
SIGNAL = signals.sign(KEY, signals.Signal(TEAM, KEY.public, None, b"n", 1, "test", b"hi"))
FRAMES = [
    frames.Hello("1.0"),
    frames.EventBatch(TEAM, [EVENT]),
    frames.Announce(
        TEAM, Clock(frozenset([Tip(bytes(40), 1, TEAM)])), {TEAM: 1}, frozenset([TEAM])
    ),
    frames.Changes(TEAM, frozenset([Tip(bytes(40), 2, TEAM)]), {TEAM: 2}, gone=frozenset([TEAM])),
    frames.Unshared(TEAM),
    frames.SignalFrame(SIGNAL, 1),
]
STREAM = b"".join(map(frames.encode, FRAMES))
KINDS = [kind for each in all_features() for kind in each.kinds]

SURROGATE = msgspec.Raw(b"\xa3\xed\xa0\x80")
TEXTS = ["", "\0", "a\0b", "\x1b[2J", "[/x]", "'\"%", "A", "a" * 5000]
INTEGERS = [0, 1, -1, 2**31, 2**62, 2**63 - 1, 2**63, 2**64 - 1, -(2**63)]
DEEP = msgspec.Raw(b"\x91" * 5000 + b"\xc0")
ANYTHING = st.sampled_from([None, True, float("nan"), b"", [], {}, SURROGATE, DEEP, *INTEGERS])


@st.composite
def mutations(draw, valid):
    data = bytearray(valid)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 2))] = draw(st.binary(max_size=2))
    return bytes(data)


def read(data, cuts=()):
    reader, edges = frames.FrameReader(), [0, *sorted(cuts), len(data)]
    try:
        return [f for a, b in pairwise(edges) for f in reader.feed(data[a:b])]
    except ProtocolViolation as fault:
        return str(fault)


CUTS = st.lists(st.integers(0, len(STREAM)))


@given(CUTS)
@pytest.mark.quick
def test_frames_survive_any_chunking(cuts):
    assert read(STREAM, cuts) == FRAMES


@settings(max_examples=300)
@given(st.binary() | mutations(STREAM), CUTS)
def test_damaged_frames_read_the_same_in_any_chunking(data, cuts):
    assert read(data, cuts) == read(data)


@given(st.integers(1, 6), st.binary() | st.just(b"\x81\xa1x" + bytes(DEEP)))
@pytest.mark.quick
def test_any_content_is_one_frame_or_misbehaviour(code, content):
    result = read((len(content) + 1).to_bytes(4) + bytes([code]) + content)
    assert "cannot be decoded" in result or len(result) == 1


@pytest.mark.parametrize(
    ("valid", "check"),
    [(EVENT, lambda raw: events.check(TEAM, raw)), (SIGNAL, signals.check)],
    ids=["event", "signal"],
)
@given(data=st.data())
@pytest.mark.quick
def test_only_the_signed_bytes_pass(valid, check, data):
    raw = data.draw(st.binary() | mutations(valid))
    if raw != valid:
        with pytest.raises(ProtocolViolation):
            check(raw)
    with suppress(ProtocolViolation):  # signed afresh, it gets past the signature
        assert check(KEY.sign(data.draw(mutations(valid[:-64]))))


def values(shape, ids):
    """Mostly of the right type, so that they get past the decoder."""
    match shape:
        case inspect.Metadata():
            return values(shape.type, ids)
        case inspect.StructType() if shape.array_like:
            return st.tuples(*(values(field.type, ids) for field in shape.fields))
        case inspect.StructType():
            fields = {True: {}, False: {}}
            for field in shape.fields:
                fields[field.required][field.encode_name] = values(field.type, ids)
            return st.fixed_dictionaries(fields[True], optional=fields[False])
        case inspect.UnionType():
            return st.one_of([values(each, ids) for each in shape.types])
        case inspect.TupleType():
            return st.tuples(*(values(each, ids) for each in shape.item_types))
        case inspect.CollectionType():
            return st.lists(
                values(shape.item_type, ids), min_size=shape.min_length or 0, max_size=3
            )
        case inspect.DictType():
            return st.dictionaries(values(shape.key_type, ids), values(shape.value_type, ids))
        case inspect.LiteralType():
            return st.sampled_from(shape.values)
        case inspect.StrType():
            return st.sampled_from(["alice", "bob", "eve", "eve@"] * 5 + TEXTS)
        case inspect.BytesType():
            return st.sampled_from(ids)
        case inspect.IntType():
            return st.sampled_from(INTEGERS)
        case inspect.BoolType():
            return st.booleans()
        case inspect.NoneType():
            return st.none()
    return ANYTHING


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_no_signed_payload_blocks_a_stream_or_breaks_a_view(solo, kind):
    with solo.open() as node:
        node.db.run("PRAGMA synchronous=OFF")
        (team,) = node.readers()
        admit(node, team, KEY.public, "eve")
        recent = heads(node, team)
        stream, chain = KEY.public + bytes(8), []

        def take(name, payload, wall_ms):
            place = {"seq": len(chain) + 1, "prev": chain[-1][0] if chain else None}
            after = [(team, 1), *recent, *chain[-6:]]
            raw = signed_event(
                KEY, team, after, name, payload, stream=stream, wall_ms=wall_ms, **place
            ).raw
            signed = events.check(team, raw)
            outcome = ingest(node, team, [signed], OrphanBuffer())
            assert (outcome.stored, outcome.refused) == (1, None)
            chain.append((signed.id, signed.event.hlc))

        @settings(max_examples=40, suppress_health_check=list(HealthCheck), phases=["generate"])
        @given(st.data())
        def run(data):
            # Other kinds come first, so that this one has something to refer to.
            for each in (data.draw(st.sampled_from(KINDS)), kind):
                cited = [event for event, _ in ([(team, 1)] * 3 + chain)[-3:]]
                ids = [*cited, team, recent[0][0], node.me, KEY.public]
                fields = data.draw(values(inspect.type_info(each), ids))
                if data.draw(st.integers(0, 4)) == 4:
                    names = each.__struct_fields__ or ("unknown",)
                    fields[data.draw(st.sampled_from(names))] = data.draw(ANYTHING)
                wall_ms = data.draw(st.sampled_from([0, 1_700_000_000_000, events.LAST_WALL_MS]))
                take(each.kind, msgspec.msgpack.encode(fields), wall_ms)
            msgspec.json.encode(status(node))

        run()
        # Eve may have left the team by now, and status speaks only of members.
        take("team.return", msgspec.msgpack.encode({"key": KEY.public}), 0)
        take(kind.kind + "\0", b"\xc1", 0)
        take(kind.kind, b"\xc1", 0)
        set_aside = node.db.rows("SELECT * FROM set_aside")
        assert 0 < len(set_aside) < len(chain) - 1
        projections.rebuild(node)
        assert node.db.rows("SELECT * FROM set_aside") == set_aside
    assert "set aside" in solo.run("status").out
    assert "\x1b" not in solo.run("status").out
    solo.run("history", "--limit", "0")
