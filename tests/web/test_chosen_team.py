"""The team that a person chose holds from page to page."""

from playwright.sync_api import expect

from tests.support.browser import go


def test_the_chosen_team_holds_and_a_new_one_takes_over_no_page(browser, solo):
    page = browser.log_in(solo, "/tasks")
    solo.run("team", "create", "aaa")
    solo.run("task", "add", "Of the shop", "--team", "shop", "--as", "alice")
    expect(page.locator("main")).to_contain_text("Of the shop")
    assert page.url.endswith("/tasks/shop")
    header = page.get_by_role("navigation", name="Pages")
    for team, start in (("aaa", "/mail/aaa"), ("shop", "/?team=shop")):
        go(page, start)
        for name in ("Audit", "Tasks"):
            with page.expect_navigation():
                header.get_by_role("link", name=name).click()
        page.wait_for_url(f"**/tasks/{team}")
