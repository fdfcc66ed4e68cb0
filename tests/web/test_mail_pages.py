"""Direct mail in a browser."""

from playwright.sync_api import expect

from relayd.mail.sending import Draft, send
from relayd.seats.caller import Caller, identify, user_name
from tests.support.processes import eventually


def test_a_conversation_with_live_receipts(browser, fleet):
    browser.expects("status of 404")
    laptop, server = fleet.line(laptop="alice", server="bob")
    page, me = browser.log_in(laptop, "/mail"), f"{user_name()}@laptop"
    page.get_by_label("To", exact=True).fill("alice, bbo")
    page.get_by_label("Message", exact=True).fill("Run the tests")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("main output")).to_contain_text("no seat 'bbo'")
    page.get_by_label("To", exact=True).fill("alice, bob")
    page.get_by_role("button", name="Send").click()
    page.get_by_role("link", name="Run the tests").click()
    receipts = page.locator(".said .receipt")
    expect(receipts).to_have_text(["alice: delivered", "bob: delivered"])
    (asked,) = server.json("inbox", "--as", "bob")
    server.send("bob", me, "All pass", "--reply-to", asked["id"])
    expect(receipts).to_have_text(["alice: delivered", "bob: read", f"{me}: delivered"])
    page.get_by_role("button", name="Mark as read").click()
    expect(receipts.last).to_have_text(f"{me}: read")
    page.locator("textarea").fill("Thanks")
    page.get_by_role("button", name="Send").click()
    (thanks,) = eventually(lambda: server.json("inbox", "--as", "bob"))
    assert thanks["body"] == "Thanks" and len(server.json("thread", thanks["id"])) == 3


def test_threads_are_paged_by_their_last_message_and_show_what_is_stale(browser, solo):
    with solo.open() as node, node.transaction():
        alice = identify(node, Caller(seat="alice"))
        ids = [send(alice, Draft(to="bob", body=f"note {n}")).id for n in range(52)]
        send(alice, Draft(to="bob", body="again", reply_to=ids[0]))
        send(alice, Draft(to="bob", body="corrected", replaces=ids[1]))
    page = browser.log_in(solo, "/mail")
    subjects = page.locator(".thread h2")
    expect(subjects).to_have_text(["corrected", "note 0", *(f"note {n}" for n in range(51, 3, -1))])
    page.get_by_role("link", name="Older threads").click()
    expect(subjects).to_have_text(["note 3", "note 2", "note 1"])
    page.get_by_role("link", name="note 1").click()
    expect(page.locator(".said header")).to_contain_text("replaced")
