"""The fleet page, with real nodes behind it."""

import re

from playwright.sync_api import expect

import relayd
from relayd.access.membership import create_team
from relayd.seats.events import SeatChanged
from tests.support.browser import PHONE, go


def test_a_node_behind_a_hub_goes_away_and_comes_back(browser, fleet):
    laptop, _, far = fleet.line(laptop="alice", hub="bob", far="carol")
    page = browser.log_in(laptop)
    page.evaluate("window.unreloaded = true")
    card, row = page.locator(".map.wide [data-node=far]"), page.locator("[data-seat=carol]")
    link = page.locator(".map.wide .link", has_text="hub and far")
    expect(card).to_contain_text("through hub")
    expect(card).to_contain_text(f"v{relayd.__version__} · no lag")
    expect(link).to_have_class("link up")
    expect(page.locator("main")).to_contain_text("While hub is away, far is cut off from laptop")

    far.run("down")
    laptop.send("alice", "carol", "hello")
    expect(card).to_contain_text(re.compile(r"away, last heard \d+s ago"))
    expect(card).to_contain_text("1 in transit")
    expect(link).to_have_class("link away")
    expect(row).to_contain_text(re.compile("not here.*on far, last heard.*1 never noticed", re.S))
    expect(page.locator("main .bad")).to_have_count(0)
    expect(page.locator("[data-needs]")).to_have_text("All calm")

    far.run("up")
    expect(card).to_contain_text("through hub")
    expect(card).to_contain_text("no lag")
    far.run("task", "claim", far.json("task", "add", "<Mend>", "--as=carol")["id"], "--as=carol")
    expect(row.get_by_role("link", name="<Mend>")).to_be_visible()
    assert page.evaluate("window.unreloaded")


def test_a_problem_comes_first_and_is_counted(browser, solo):
    page = browser.log_in(solo)
    config = solo.folder / ".relayd/config.toml"
    config.write_text('["<img src=x>"]\n')
    expect(page.locator("#needs")).to_contain_text("[<img src=x>]")
    expect(page).to_have_title(re.compile(r"^\(\d\) Fleet"))
    assert (
        page.locator("#needs").bounding_box()["y"] < page.locator("#machines").bounding_box()["y"]
    )
    config.unlink()
    expect(page).to_have_title("Fleet · solo · relayd")


def test_by_keyboard_and_changes_keep_focus_and_typing(browser, solo):
    page = browser.log_in(solo)
    keys, seats = page.keyboard, page.locator("[data-seat]")
    keys.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_in_viewport()
    keys.press("Enter")
    expect(page.locator("main")).to_be_focused()
    keys.press("/")
    keys.type("BO")
    expect(seats).to_have_count(1)
    solo.run("seat", "add", "bonnie")
    expect(seats).to_have_count(2)
    expect(page.get_by_label("Find")).to_have_value("BO")
    for _ in range(5):
        keys.press("Tab")
    expect(page.get_by_role("link", name="bob")).to_be_focused()
    solo.run("seat", "add", "abbot")
    expect(seats).to_have_count(3)
    keys.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("bob")


def test_a_hidden_tab_holds_no_stream_and_catches_up(browser, solo):
    page = browser.log_in(solo)
    show = """(hidden) => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with page.expect_event("requestfailed", lambda request: "/live/" in request.url):
        page.evaluate(show, True)
    solo.run("seat", "add", "carol")
    page.evaluate(show, False)
    expect(page.locator("[data-seat=carol]")).to_be_visible()


def test_no_page_is_wider_than_a_phone(browser, solo):
    long = "w" * 64
    solo.run("seat", "add", long, "--tag", long)
    page = browser.log_in(solo, viewport=PHONE, color_scheme="dark")
    for path in ("/", f"/seats/shop/{long}", "/approvals", "/audit"):
        go(page, path)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path


def test_unused_seats_are_folded_away_and_many_are_paged(browser, fleet):
    machine = fleet.machine("solo")
    with machine.open() as node, node.transaction():
        then = node.now_ms() - 365 * 86_400_000
        node.now_ms = lambda: then
        team, _ = create_team(node, "shop")
        for number in range(230):
            node.record(team.id, SeatChanged(f"old{number:03}", claims=True))
    page = browser.log_in(machine)
    rows = page.locator("[data-seat]")
    expect(rows).to_have_count(0)
    page.get_by_role("link", name="Show 230 long-unused seats").click()
    expect(rows).to_have_count(200)
    page.get_by_role("link", name="30 more seats").click()
    expect(rows).to_have_count(30)
    page.get_by_role("link", name="old229").click()
    expect(page.locator("h1")).to_contain_text("old229")
