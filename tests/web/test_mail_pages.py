"""Direct mail in a browser."""

from datetime import datetime

from playwright.sync_api import expect

from relayd.mail import stale
from relayd.mail.sending import Draft, send
from relayd.rooms.directory import open_room
from relayd.rooms.posts import post
from relayd.seats.caller import Caller, identify, user_name
from tests.support.browser import PHONE, go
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
    page.get_by_role("link", name="See its replacement").click()
    expect(page.locator("[aria-current=true]")).to_contain_text("corrected")


def test_a_long_thread_is_paged_by_count_and_by_bytes(browser, fleet):
    (machine,) = fleet.line(solo="alice")
    with machine.open() as node, node.transaction():
        alice = identify(node, Caller(seat="alice"))
        first = send(alice, Draft(to="alice", body="The start")).id
        bodies = [*["large " * 150_000] * 3, *(f"Reply {n}" for n in range(50))]
        ids = [send(alice, Draft(to="alice", body=body, reply_to=first)).id for body in bodies]
    page = browser.log_in(machine, f"/mail/shop/{first}")
    said = page.locator(".said")
    expect(said).to_have_count(50)
    for count in (2, 2):
        page.get_by_role("link", name="Earlier messages").click()
        expect(said).to_have_count(count)
    expect(said.first).to_contain_text("The start")
    expect(page.locator("[name=reply_to]")).to_have_value(ids[-1])
    go(page, f"/mail/shop/{ids[2]}")
    expect(page.locator("[aria-current=true] .said")).to_have_id(f"said-{ids[2]}")
    expect(said.first).to_be_in_viewport()
    page.get_by_role("link", name="Latest messages").click()
    expect(said.last).to_contain_text("Reply 49")


def sent_by(machine, seat, **fields):
    with machine.open() as node:
        return send(identify(node, Caller(seat=seat)), Draft(**fields)).id


def test_a_reply_goes_where_the_page_says_and_can_be_taken_back(browser, solo):
    me = f"{user_name()}@solo"
    first = sent_by(solo, "alice", to=me, body="Which port?")
    page = browser.log_in(solo, f"/mail/shop/{first}")
    page.on("dialog", lambda asked: asked.accept())
    to, text = page.get_by_label("To", exact=True), page.locator("#reply textarea")
    details = {"subject": "Ports", "summary": "One is taken"}
    second = sent_by(solo, "bob", to=me, body="Not 80", reply_to=first, **details)
    expect(to).to_have_value("bob")
    for shown in details.values():
        expect(page.locator(f"#said-{second}")).to_contain_text(shown)
    text.fill("Use 8080")
    third = sent_by(solo, "alice", to=me, body="Well?", reply_to=first)
    expect(page.locator(".letter.unread")).to_have_count(3)
    go(page, f"/mail/shop/{first}")
    expect(to).to_have_value("bob")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".letter.unread")).to_have_count(1)
    expect(page.locator(".letter.unread .said")).to_have_id(f"said-{third}")
    (answer,) = solo.json("inbox", "--list", "--as", "bob")
    assert (answer["reply_to"], answer["to"]) == (second, ["bob"])

    page.locator(f"#said-{first}").get_by_role("button", name="Reply").click()
    expect(to).to_have_value("alice")
    expect(page.locator("[name=reply_to]")).to_have_value(first)

    page.get_by_text("Change", exact=True).click()
    page.get_by_role("link", name="Replace", exact=True).click()
    expect(page.locator("[name=body]")).to_have_value("Use 8080")
    page.locator("[name=body]").fill("Use 9090")
    page.get_by_role("button", name="Replace").click()
    own = page.locator("[aria-current=true]")
    expect(own).to_contain_text("Use 9090")
    (answer,) = solo.json("inbox", "--list", "--as", "bob")
    assert (answer["reply_to"], answer["subject"]) == (second, "Use 9090")
    own.get_by_text("Change", exact=True).click()
    own.get_by_role("button", name="Retract").click()
    expect(own.locator("header")).to_contain_text("retracted")
    assert solo.json("inbox", "--list", "--as", "bob") == []
    own.get_by_role("button", name="Erase", exact=True).click()
    expect(own).to_contain_text("Confirmed by: solo")
    expect(own).not_to_contain_text("9090")


def test_unread_mail_is_counted_filtered_opened_at_and_marked(browser, solo):
    me = f"{user_name()}@solo"
    with solo.open() as node, node.transaction():
        alice = identify(node, Caller(seat="alice"))
        ids = [send(alice, Draft(to="bob", body="The plan")).id]
        for n in range(1, 130):
            to = me if n in (20, 21, 129) else "bob"
            ids.append(send(alice, Draft(to=to, body=f"Step {n}", reply_to=ids[0])).id)
        stale.retract(alice, ids[-1])
        send(alice, Draft(to="bob", body="Not for me"))
        post(alice, open_room(alice.team, "ops"), f"Look, @{me}")
    page = browser.log_in(solo, "/mail", viewport=PHONE)
    expect(page.get_by_label("To", exact=True)).to_be_in_viewport()
    page.get_by_role("link", name="Unread for me (3)").click()
    expect(page.locator(".thread h2")).to_have_text([f"Look, @{me}", "The plan"])
    row = page.locator(f"#thread-{ids[0]}")
    expect(row.locator(".spread .badge")).to_have_text(["2 unread"])
    expect(row.locator(".last")).to_contain_text("retracted")
    page.get_by_role("button", name="Mark as read").click()
    expect(page.locator(".thread h2")).to_have_text(["The plan"])
    page.get_by_role("link", name="The plan").click()
    said = page.locator(".said")
    expect(said.first).to_have_id(f"said-{ids[20]}")
    expect(said.first).to_be_in_viewport()
    page.get_by_role("button", name="Mark these 2 as read").click()
    expect(page.locator(".unread")).to_have_count(0)
    expect(said.first).to_have_id(f"said-{ids[20]}")
    page.get_by_role("link", name="Later messages").click()
    expect(said.first).to_have_id(f"said-{ids[70]}")
    go(page, f"/mail/shop/{ids[0]}")
    expect(page.locator(f"#said-{ids[-1]}")).to_be_in_viewport()
    go(page, f"/mail/shop/{ids[0]}?at={ids[0]}")
    expect(page.locator("[aria-current=true]")).to_contain_text("The plan")

    go(page, "/mail/shop?unread=true")
    for body in ("One", "Two"):
        sent_by(solo, "bob", to=me, body=body)
    expect(page.locator(".thread.unread")).to_have_count(2)
    page.get_by_role("button", name="Mark all as read").click()
    expect(page.get_by_text("Nothing is unread.")).to_be_visible()


def test_a_replacement_keeps_the_expiry_and_its_draft_goes_when_it_is_erased(browser, solo):
    sent = solo.as_person("send", "bob", "token SECRET", "--expires", "10m", "--json").json()["id"]
    page = browser.log_in(solo, f"/mail/shop/{sent}/replace")
    page.get_by_label("Message").fill("token SECRET, corrected")
    page.get_by_role("button", name="Replace").click()
    page.wait_for_url("**?at=*")
    old, new = (datetime.fromisoformat(each["expires_at"]) for each in solo.json("history"))
    assert abs(new - old).total_seconds() < 30

    latest = solo.json("history")[-1]["id"]
    go(page, f"/mail/shop/{latest}/replace")
    page.get_by_label("Message").fill("token SECRET, again")
    assert "SECRET" in page.evaluate("JSON.stringify(localStorage)")
    solo.as_person("erase", latest, "--yes")
    go(page, f"/mail/shop/{latest}/replace")
    expect(page.locator("main")).to_contain_text("This was erased")
    eventually(lambda: "SECRET" not in page.evaluate("JSON.stringify(localStorage)"), "no draft")
