from playwright.sync_api import expect

from tests.cli.test_report import play_a_night


def test_the_report_shows_the_first_of_each_section_and_links_to_the_rest(solo, browser):
    play_a_night(solo)
    page = browser.log_in(solo, "/report")
    expect(page.locator("main")).to_contain_text("was killed by signal 9")
    page.get_by_role("link", name="15 more").click()
    expect(page.locator("section", has_text="Tasks finished").get_by_role("link")).to_have_count(20)
    page.get_by_label("Since").fill("2d")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("main")).to_contain_text("Tasks finished: 21")
    page.get_by_role("link", name="<b>Task").first.click()
    page.wait_for_url("**/tasks/shop/*")
