import re

from playwright.sync_api import expect

from relayd.seats.caller import user_name
from tests.support.browser import go
from tests.support.processes import eventually


def test_an_item_leads_the_first_page_and_has_a_page_until_it_is_settled(browser, solo):
    solo.as_person("inbox")
    page = browser.log_in(solo)
    solo.send("alice", f"{user_name()}@solo", "<img src=x> which one?")
    expect(page.locator("#needs")).to_contain_text("alice wrote to you")
    page.locator("#needs").get_by_role("link", name="mail").click()
    expect(page.locator("#item")).to_contain_text("<img src=x> which one?")
    page.get_by_role("link", name="Read and reply").click()
    expect(page.locator("main .markdown")).to_contain_text("which one?")
    go(page, "/attention")  # An announcement of several items links here.
    expect(page.locator("#item")).to_contain_text("<img src=x> which one?")
    page.locator("#item").get_by_role("link", name="mail", exact=True).click()
    page.wait_for_url("**/attention/*")
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#item")).to_contain_text("settled")
    expect(page.locator("[data-needs]")).to_have_text("All calm")


def test_a_mention_can_be_opened_and_a_machine_that_is_away_settles_nothing(browser, fleet):
    server, laptop = fleet.line(server="bob", laptop="alice")
    laptop.as_person("inbox")
    room = re.search("[0-9a-f]{12}", laptop.run("room", "create", "plans", "--as", "alice").out)[0]
    laptop.run("room", "post", room, f"@{user_name()} which one?", "--as", "alice")
    page = browser.log_in(laptop, "/attention")
    expect(page.get_by_placeholder("the whole room sees")).to_be_visible()
    page.get_by_role("link", name="Read and reply").click()
    page.wait_for_url("**/rooms/*")
    expect(page.locator("main .markdown")).to_contain_text("which one?")

    server.run("down")
    go(page, "/attention/0123456789ab")
    expect(page.locator("#item")).to_contain_text("out of contact: server")
    late = laptop.as_person("approve", "0123456789ab", code=3)
    assert "Out of contact: server" in late.err
    for command in ("approvals", "report"):
        assert "may be missing: server" in laptop.run(command).err
    page.close()
    laptop.run("down")
    assert "relayd up" in laptop.as_person("approve", "0123456789ab", code=3).err


def test_a_reply_that_is_being_typed_outlasts_its_item(browser, solo):
    solo.as_person("inbox")
    asked = solo.send("alice", f"{user_name()}@solo", "Which one?")
    page = browser.log_in(solo)
    page.get_by_label("Your reply").fill("The first")
    solo.run("retract", asked, "--as", "alice")
    expect(page.locator("#needs")).to_contain_text("You can still send your reply")
    expect(page.locator("#needs")).not_to_contain_text("Which one?")
    expect(page.get_by_label("Your reply")).to_be_focused()
    page.get_by_role("button", name="Reply").click()
    eventually(lambda: "The first" in solo.bodies(), "the reply")
