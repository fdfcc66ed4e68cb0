# ruff: noqa: RUF001
from datetime import datetime

import pytest

from relayd.access.membership import create_team
from relayd.common.dates import parse_date
from relayd.mail import inbox, stale
from relayd.mail.events import ImportOrigin
from relayd.rooms.directory import open_room
from relayd.seats.caller import Caller, identify
from relayd.teams.directory import find_team
from relayd_auth.errors import BadInput

pytestmark = pytest.mark.quick

# A query, text that it finds, and text that it does not.
CASES = [
    ("CAFÉ", "the cafe\u0301 opens", "cafeteria"),
    ("strasse", "Straße 5", "strase"),
    ("lodz", "Łódź", "lod"),
    ("api", "ＡＰＩを直す", "rapid"),
    ("東京", "明日は東京で会議", "東。京と京東"),
    ("ガス", "ｶﾞｽ代", "カス"),
    ("서울", "서울에서", "서우"),
    ("किताब", "यह किताब है", "कुतुब"),
    ("src/app.py", "see ./src/app.py:12", "src app py, a/a.p c/ p."),
    ("C++", "in c++17", "plain C, and abc++"),
    ("user_id", "f(user_id)", "user id"),
    ("=>", "a=>b", "a = > b"),
    ("--force", "push --force", "force it"),
    ('"stray', 'a "stray one', "stray"),
    ("don't", "Don’t", "don t"),
    ("🎉", "done🎉", "done"),
    ('"red fox"', "Red,\nfox", "fox red"),
    ("NEAR( OR", "near(x) or", "near or"),
    ("http://h/x", "at http://h/x", "http h x"),
    ("id::new", "Id::new()", "id new"),
    ("kiwi -C#", "kiwi C", "kiwi C#"),
    ('-"big one" plum', "one big plum", "plum, big one"),
    ("nul", "a\0nul", "null"),
]


def test_text(desk):
    for _, *bodies in CASES:
        for body in bodies:
            desk.send(body)
    for query, found, _ in CASES:
        assert desk.find(query) == [found], query


def test_filters(desk):
    create_team(desk.node, "lab")
    first = desk.send("one", subject="Release plan", summary="kumquat")
    desk.send("two release", "bob", "alice", reply_to=first, tags=("review",))
    desk.send("three", "pat@", "eve", team="lab")
    desk.send("old", at_ms=int(datetime(2020, 9, 1, 12).timestamp() * 1000))
    for query, expected in {
        "kumquat": "one",
        "subject:release": "one",
        "release -subject:release": "two",
        "FROM:Alice": "one old",
        "from:pat@solo": "three",
        "-from:alice": "three two",
        "to:@review": "two",
        "to:review": "two",
        "to:bob@solo": "one old",
        "team:lab": "three",
        "node:solo -team:lab": "two one old",
        "after:7d": "three two one",
        "after:2020/9/1 before:2020-09-02": "old",
        "before:2020-09-01": "",
        "-after:yesterday": "old",
        f"id:{first.hex()[:8]}": "one",
        f"thread:{first.hex()}": "two one",
        f"release -id:{first.hex()}": "two",
        "id:nothing": "",
    }.items():
        assert [body.split()[0] for body in desk.find(query)] == expected.split(), query
    for query in (" ", "from:", "is:big", "team:nope", "node:nope", "after:soon", "x" * 1001):
        with pytest.raises(BadInput):
            desk.find(query)


def test_dates():
    for text in ("2026-09-25", "2026/9/25", "25.9.2026", "9/25/2026", "2026年9月25日", "20260925"):
        assert parse_date(text, 0) == datetime(2026, 9, 25).timestamp() * 1000
    assert parse_date("1970-01-01T01:00+01:00", 0) == 0
    for text in ("1/9/2026", "26-9-1", "9/1"):
        with pytest.raises(BadInput, match="ambiguous"):
            parse_date(text, 0)


def test_dates_follow_the_senders_clock_when_it_has_been_wrong(desk):
    for year in (2040, 2021):
        desk.node.now = datetime(year, 6, 1).timestamp
        desk.send(str(year))
    assert desk.find("before:2022-01-01") == ["2021"]
    assert desk.find("after:2022-01-01") == ["2040"]


def test_unread_follows_receipts_and_leaps_over_read_mail(desk):
    bob = identify(desk.node, Caller(seat="bob"))
    with desk.node.transaction():
        ids = [desk.send(f"m{n}", at_ms=1000 * (n // 100 + 1)).hex() for n in range(300)]
        desk.send("hers", to="alice")
    assert len(desk.find("is:unread")) == 301
    inbox.mark_read(bob, ids[1:99] + ids[100:])
    assert desk.find("is:unread") == ["hers", "m99", "m0"]
    assert desk.find("is:unread to:bob") == desk.find("is:unread", reader=bob) == ["m99", "m0"]
    assert len(desk.find("-is:unread")) == 298


def test_posts_stale_mail_and_copies(desk):
    room = open_room(find_team(desk.node, "shop"), "plan")
    desk.send("word posted", room=room.id)
    stale.retract(identify(desk.node, Caller(seat="alice")), desk.send("word wrong").hex())
    for _ in range(2):
        desk.send("word twice", imported=ImportOrigin("hcom", "same", 1000))
        assert [(hit.stale, hit.room, hit.imported) for hit in desk.hits("word")] == [
            ("retracted", None, None),
            (None, room.id.hex(), None),
            (None, None, "hcom"),
        ]


def test_snippets_show_the_text_as_written(desk):
    desk.send("Maße ﬁ " * 5000 + "the\nStraße\x1b, Café\u0301 " + "tail " * 100)
    (hit,) = desk.hits("strasse cafe")
    assert [hit.snippet[a:b] for a, b in hit.highlights] == ["Straße", "Café\u0301"]
    assert hit.snippet[0] == hit.snippet[-1] == "…" and hit.snippet.isprintable()
