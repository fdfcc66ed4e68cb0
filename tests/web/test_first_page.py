"""What needs a person is settled on the first page, and what is wrong is in view there."""

import re

import pytest
from playwright.sync_api import expect

from relayd.seats.caller import user_name
from relayd.status.model import SeatStatus
from relayd.teams.directory import find_team
from relayd_api.web.render import _TEMPLATES
from tests.support.processes import eventually


def test_items_are_answered_in_place_and_a_failing_link_is_in_view(browser, fleet):
    browser.expects("status of 404")
    server, laptop = fleet.line(server="bob", laptop="alice")
    for machine in (server, laptop):
        machine.as_person("inbox")
    laptop.send("alice", f"{user_name()}@laptop", "Just so you know")
    server.send("bob", f"{user_name()}@server", "Which colour?")
    with laptop.open() as node, node.transaction():
        node.db.run("INSERT INTO wake_pauses VALUES (?, 'alice')", find_team(node, "shop").id)
    page = browser.log_in(laptop)
    items = page.locator("#needs article")
    expect(page.locator("#night")).to_contain_text("Wrote to you: 2")
    tops = [page.locator(each).bounding_box()["y"] for each in ("#needs", "#night", "#machines")]
    assert tops == sorted(tops)
    expect(items).to_have_count(3)
    expect(page.locator("#needs")).not_to_contain_text("--team")

    page.get_by_role("button", name="Resume waking").click()
    expect(items).to_have_count(2)
    page.get_by_role("button", name="Mark as read").click()
    expect(items).to_have_count(1)
    page.get_by_label("Your reply").fill("Green")
    page.get_by_role("button", name="Reply").click()
    expect(page.locator("[data-needs]")).to_have_text("All calm")
    eventually(lambda: "Green" in server.run("inbox", "--as", "bob").out)
    sent = page.request.post(
        f"{page.url}mail/shop",
        form={"to": "zzzzzzzz", "body": "Hello"},
        headers={"Origin": page.url.rstrip("/")},
    )
    assert sent.json()["next_step"].startswith("The Fleet page shows")

    server.run("down")
    laptop.send("alice", "bob", "Are you there?")
    expect(page.locator("[data-needs]")).to_have_text("1 link away")
    cause = eventually(lambda: laptop.json("status")["links"][0]["error"])
    expect(items).to_contain_text(re.compile(r"server cannot connect \d messages? waiting"))
    expect(items).to_contain_text(cause)
    expect(items).to_contain_text("If this lasts:")
    expect(page.locator(".map.wide .link")).to_have_count(1)
    laptop.run("peer", "remove", "server")
    expect(page.locator(".map.wide .link")).to_have_count(0)
    expect(items).to_have_count(0)


@pytest.mark.quick
@pytest.mark.parametrize(("reachable", "shown"), [(True, ">broken<"), (False, ">was broken<")])
def test_another_nodes_broken_seat_looks_broken(reachable, shown):
    seat = SeatStatus(
        name="bob",
        node="far",
        reason="",
        unread=0,
        unnoticed=0,
        tags=[],
        person=False,
        state="not_here",
        last_state="broken",
        reachable=reachable,
    )
    assert shown in _TEMPLATES.get_template("seat_parts.html").module.state(seat)
