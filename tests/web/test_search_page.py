from playwright.sync_api import expect


def test_results_follow_typing_and_new_mail(solo, browser):
    solo.send("alice", "bob", "<img src=x> at the Café")
    page = browser.log_in(solo, "/search")
    box = page.get_by_role("searchbox")
    box.fill("cafe")
    expect(page.locator("mark")).to_have_text(["Café"])
    expect(page.locator("article .exact")).to_have_text("<img src=x> at the Café")
    solo.run("retract", solo.send("alice", "bob", "CAFE shut"), "--as", "alice")
    expect(page.locator("mark")).to_have_text(["CAFE", "Café"])
    expect(page.locator("article .badge")).to_have_text(["retracted"])
    box.fill("after:1/9/2026")
    expect(page.locator("main .notice")).to_contain_text("ambiguous")
    assert solo.seats()["bob"]["unread"] == 1
    box.fill("img")
    page.get_by_role("link", name="at the Café").click()
    page.wait_for_url("**/mail/shop/*")
    expect(page.locator("main")).to_contain_text("at the Café")
