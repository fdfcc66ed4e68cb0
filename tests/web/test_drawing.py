"""Markdown and the map, which need no browser."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayd.status.model import NodeStatus
from relayd_api.web import network_map as fleet_map
from relayd_api.web.markdown import markdown, prose

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "![x](https://example.test/x.png)",
        "[x](javascript:alert(1))",
        "[x](JaVa&#115;cript:alert(1))",
        "[x](data:text/html,x)",
        "[x](/logout)",
        '```"><img src=x>\n```',
        "a | b\n-:|:-:\n1 | 2",
        "<img src=x>" * 10_000,
    ],
    ids=lambda text: text[:20],
)
def test_markdown_loads_and_runs_nothing(text):
    html = markdown(text).replace('href="https://', "")
    assert not [each for each in ("<script", "<img", "href=", "style=") if each in html]


def test_markdown_and_prose_still_mark_up():
    html = markdown("**a** `<b>` [c](https://example.test)")
    assert "<strong>a</strong> <code>&lt;b&gt;</code>" in html and "noopener" in html
    assert prose("<i> `<b>`") == "&lt;i&gt; <code>&lt;b&gt;</code>"


@given(st.sets(st.frozensets(st.sampled_from("abcdefghij"), min_size=2, max_size=2)))
def test_any_fleet_is_drawn_whole_and_no_cards_overlap(pairs):
    usual = {"this_node": False, "role": "member", "reachable": True, "last_seen": None}
    nodes = {key: NodeStatus(name=key, key=key, **usual) for key in "abcdefghij"}
    graph = fleet_map.NetworkGraph("a", nodes, dict.fromkeys(pairs, "up"))
    for drawing in (fleet_map.wide(graph), fleet_map.narrow(graph)):
        assert (len(drawing.cards), len(drawing.lines)) == (10, len(pairs))
        for one, other in itertools.combinations(drawing.cards, 2):
            apart = abs(one.x - other.x) > fleet_map.CARD_WIDTH
            assert apart or abs(one.y - other.y) > fleet_map.CARD_HEIGHT
