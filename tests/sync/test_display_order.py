"""Display order after a wrong clock, on nodes whose clocks the test sets."""

import random
from itertools import count
from types import SimpleNamespace

import pytest

from relayd.common.home import Home
from relayd.mail.events import MessageSent
from relayd.mail.messages import history
from relayd.search.finding import search
from relayd.store import projections
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd.teams.events import NodeAdmitted, TeamFounded
from relayd_sync.replication import queries
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events

YEAR = 365 * 86400


def pull(node, other, team):
    tips = queries.missing_tips(node, team, other.clock(team).tips)
    have = queries.sample_held_ids(node, team, tips)
    for batch in queries.backlog(other, team, [tip.id for tip in tips], have):
        ingest(node, team, [events.check(team, raw) for raw in batch.events], OrphanBuffer())


@pytest.fixture
def trio(tmp_path):
    ticks = count(1_800_000_000)
    a, b, c = nodes = [Node.open(Home(str(tmp_path / name)), name) for name in "abc"]
    for node in nodes:
        node.db.run("PRAGMA synchronous=OFF")
        node.skew = 0
        node.now = lambda node=node: next(ticks) + node.skew
    team = a.record(None, TeamFounded("a")).id
    for other in (b, c):
        a.record(team, NodeAdmitted(other.me, other.name))

    def meet(*some):
        for node in some[1:]:
            pull(some[0], node, team)
        for node in some[1:]:
            pull(node, some[0], team)

    def send(node, body, skew=0, **more):
        node.skew = skew
        entry = node.record(team, MessageSent("s", (("r", a.me),), "", body, **more))
        node.skew = 0
        return entry.id

    def shown(node):
        return [message.body for message in history(team_by_id(node, team), 0)]

    meet(a, b, c)
    yield SimpleNamespace(nodes=nodes, team=team, meet=meet, send=send, shown=shown)
    for node in nodes:
        node.close()


@pytest.mark.parametrize("skew", [YEAR, 3600, -3600, -YEAR, -1_800_000_000])
@pytest.mark.quick
def test_mail_shows_as_it_was_written_after_one_send_from_a_wrong_clock(trio, skew):
    a, b, c = trio.nodes
    trio.send(a, "before")
    trio.meet(a, b, c)
    wrong = trio.send(a, "wrong", skew)
    trio.meet(a, b)
    trio.send(b, "reply", reply_to=wrong)
    for number in range(30):
        trio.send(a, str(number))
    trio.send(b, "apart")
    trio.send(c, "never saw it")
    trio.meet(a, b, c)
    trio.send(c, "last")
    trio.meet(a, b, c)
    written = ["before", "wrong", "reply", *map(str, range(30)), "apart", "never saw it", "last"]
    assert [trio.shown(node) for node in trio.nodes] == [written] * 3
    projections.rebuild(a)
    assert trio.shown(a) == written


@pytest.mark.quick
def test_a_slow_clock_does_not_shuffle_what_came_before(trio):
    a, b, _ = trio.nodes
    for node, body in zip((b, a, a, a, b, a, a), "1234567", strict=True):
        trio.send(node, body)
    trio.meet(a, b)
    trio.send(b, "8", -YEAR)
    assert trio.shown(b) == list("12345678")


@pytest.mark.quick
def test_search_follows_a_message_that_moves(trio):
    a = trio.nodes[0]

    def found():
        return [hit.body for hit in search(a, [team_by_id(a, trio.team)], "word", 0)]

    a.db.run("INSERT INTO teams VALUES (?, 'shop', NULL)", trio.team)
    trio.send(a, "word fast", YEAR)
    assert found() == ["word fast"]
    trio.send(a, "word right")
    assert found() == found() == ["word right", "word fast"]


@pytest.mark.parametrize("seed", range(5))
def test_under_any_clocks_all_agree_and_nothing_precedes_what_its_author_had(trio, seed):
    pick, had = random.Random(seed), {}
    for body in map(str, range(60)):
        node = pick.choice(trio.nodes)
        had[body] = trio.shown(node)
        trio.send(node, body, pick.choice([0, 0, 0, 30, -90, 90, YEAR, -YEAR]))
        if pick.random() < 0.4:
            trio.meet(*pick.sample(trio.nodes, 2))
    trio.meet(*trio.nodes)
    order, *others = map(trio.shown, trio.nodes)
    assert others == [order, order]
    assert all(set(had[body]) <= set(order[:index]) for index, body in enumerate(order))
