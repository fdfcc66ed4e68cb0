from playwright.sync_api import expect


def test_schedules_are_listed_as_they_come_and_removed_after_a_question(solo, browser):
    page = browser.log_in(solo, "/schedules")
    expect(page.locator("main")).to_contain_text("Nothing is scheduled")
    solo.run("schedule", "add", "bob", "<b>Standup", "--cron", "0 9 * * 1-5", "--as", "alice")
    expect(page.locator("article")).to_contain_text("0 9 * * 1-5")
    remove = page.get_by_role("button", name="Remove <b>Standup")
    remove.click()  # with no listener, the question is dismissed
    assert len(solo.json("schedule", "list", "--as", "alice")) == 1
    page.once("dialog", lambda question: question.accept())
    remove.click()
    expect(page.locator("article")).to_have_count(0)
    assert solo.json("schedule", "list", "--as", "alice") == []
