"""The fleet page, with real nodes behind it."""

import re

from playwright.sync_api import expect

import relayd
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

    far.run("down")
    laptop.send("alice", "carol", "hello")
    expect(card).to_contain_text(re.compile(r"away, last heard \d+s ago"))
    expect(card).to_contain_text("1 behind")
    expect(link).to_have_class("link away")
    expect(row).to_contain_text(re.compile("not here.*on far, last heard.*1 never noticed", re.S))
    expect(page.locator("main .bad")).to_have_count(0)
    expect(page.locator("[data-needs]")).to_have_text("All calm")

    far.run("up")
    expect(card).to_contain_text("through hub")
    expect(card).to_contain_text("no lag")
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
