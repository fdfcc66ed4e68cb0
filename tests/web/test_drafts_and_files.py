"""Drafts, retries and attachments, which every form shares."""

import base64
import re
from html import unescape

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import go, login_link
from tests.support.processes import eventually

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
GIVE_FILE = """(field, [kind, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([`text of ${name}`], name));
    const options = {bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data};
    field.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options));
}"""


@pytest.fixture
def client(solo):
    link = login_link(solo)
    origin = link.partition("/login")[0]
    with httpx.Client(base_url=origin, headers={"origin": origin}, trust_env=False) as made:
        made.get(link)
        yield made


def test_an_action_runs_once_for_its_key_even_across_a_restart(solo, client):
    def add(title, key):
        return client.post("/tasks/shop", data={"title": title}, headers={"idempotency-key": key})

    assert add(" \u200b", "a").status_code == 400  # a refusal does not use up the key
    assert add("Fix it", "a").json() == add("Fix it", "a").raise_for_status().json()
    solo.run("down")
    solo.run("up")
    eventually(lambda: solo.as_person("web", "--print-url"))
    assert "had gone through" in add("Fix it", "a").json()["say"]
    changed = add("Fix it now", "a")
    assert changed.status_code == 409 and "did go through" in changed.json()["detail"]
    add("Fix it", "b").raise_for_status()
    assert [each["title"] for each in solo.json("task", "list", "--as", "bob")] == ["Fix it"] * 2
    assert "Fix" not in (solo.folder / ".relayd/web-forms.json").read_text()
    blank = client.post("/mail/shop", data={"to": "bob", "body": " \n\t"})
    assert "empty" in blank.json()["detail"]


def test_no_attachment_is_served_as_a_page(solo, client):
    files = {
        "shot.html": PNG,
        "logo.png": SVG,
        '<b>a & "b"?.log': "\n".join(f"línea {n}" for n in range(99)).encode("utf-16"),
        "core": bytes(range(256)),
        "empty": b"",
    }
    uploads = [
        client.post("/uploads/shop", params={"name": name}, content=data).json()["id"]
        for name, data in files.items()
    ]
    client.post("/mail/shop", data={"to": "bob", "attach": "\n".join(uploads)}).raise_for_status()
    (sent,) = solo.json("inbox", "--as", "bob")
    page = client.get(f"/mail/shop/{sent['id']}").text
    assert "<b>a &" not in page
    links = [unescape(each) for each in re.findall(r'href="(/files/[^"]+)"', page)]
    got = [client.get(link) for link in links]
    assert [each.content for each in got] == list(files.values())
    kinds = [each.headers["content-type"] for each in got]
    assert kinds == ["image/png", *["application/octet-stream"] * 4]
    for each in got:
        assert each.headers["content-disposition"].startswith("attachment")
        assert each.headers["x-content-type-options"] == "nosniff"
    image, svg, log, *rest = (client.get(each.replace("?", "/preview?", 1)).text for each in links)
    assert "<img" in image and "&lt;script&gt;" in svg and not "".join(rest).strip()
    assert "línea 11" in log and "línea 12" not in log and "for the rest" in log
    assert httpx.get(got[0].url, trust_env=False).status_code == 401

    fields = {"to": "bob", "body": "With words", "keep_files": "true"}
    client.post(f"/mail/shop/{sent['id']}/replace", data=fields).raise_for_status()
    assert solo.json("inbox", "--as", "bob")[-1]["attachments"] == sent["attachments"]
    client.post(f"/mail/shop/{sent['id']}/erase").raise_for_status()
    assert client.get(links[0]).status_code == 404


def test_a_whole_draft_outlasts_its_tab_and_is_sent_once(browser, solo):
    browser.expects("ERR_FAILED|status of 409")
    first = browser.log_in(solo, "/mail/shop")
    first.get_by_label("To", exact=True).fill("bob")
    first.get_by_label("Urgent").check()
    body = first.get_by_label("Message", exact=True)
    body.fill("  ")
    first.get_by_role("button", name="Send").click()
    expect(first.locator("#new-message output")).to_contain_text("blank")
    body.fill("Look")
    body.evaluate(GIVE_FILE, ["drop", "dropped.txt"])
    body.evaluate(GIVE_FILE, ["paste", "pasted.txt"])
    picked = {"name": "shot.png", "mimeType": "image/png", "buffer": PNG}
    first.get_by_label("Attach files").set_input_files(picked)
    expect(first.locator(".uploaded li")).to_have_count(3)
    first.get_by_label("Remove dropped.txt").click()
    page, address = first.context.new_page(), first.url
    first.close()

    page.goto(address)
    body, send = page.get_by_label("Message", exact=True), page.get_by_role("button", name="Send")
    expect(body).to_have_value("Look")
    held = []
    page.route("**/mail/shop", lambda route: held.append(route), times=1)
    send.click()
    body.press_sequentially("Next")
    eventually(lambda: page.title() and held)[0].continue_()  # a call lets Playwright deliver it
    expect(page.locator("#new-message output")).to_contain_text("Sent")
    expect(body).to_have_value("Next")
    expect(page.locator(".uploaded li")).to_have_count(0)

    page.route("**/mail/shop", lambda route: (route.fetch(), route.abort()), times=1)
    send.click()
    expect(page.locator("#new-message output")).to_contain_text("outcome is unknown")
    body.fill("Next, touched")
    send.click()
    expect(page.locator("#new-message output")).to_contain_text("did go through")
    expect(body).to_have_value("Next, touched")
    send.click()
    expect(body).to_have_value("")
    mail = solo.json("inbox", "--as", "bob")
    assert [each["body"] for each in mail] == ["Look", "Next", "Next, touched"]
    assert [bool(each.get("urgent")) for each in mail] == [True, False, False]

    go(page, f"/mail/shop/{mail[0]['id']}")
    expect(page.locator("file-preview pre")).to_have_text("text of pasted.txt")
    expect(page.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 1)

    solo.run("room", "create", "plan", "--as", "bob")
    go(page, "/rooms")
    page.get_by_role("link", name="plan").click()
    page.wait_for_selector("#composer .picker")
    page.wait_for_selector("body[data-live=on]")
    logs = [{"name": f"{n}.log", "mimeType": "", "buffer": b"line\n" * 20} for n in range(4)]
    page.get_by_label("Attach files").set_input_files(logs)
    expect(page.locator(".uploaded li")).to_have_count(4)
    page.get_by_label("Your post").press("Enter")
    expect(page.locator("file-preview p").last).to_be_in_viewport()  # the end stays in view
    expect(page.locator("file-preview").last).to_contain_text("line")


def test_a_file_on_another_node_is_fetched_when_asked_for(browser, fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    (log := server.folder / "run.log").write_text("It failed")
    server.send("bob", "bob", "See the log", "--attach", str(log))
    (sent,) = eventually(lambda: laptop.json("file", "list"))
    page = browser.log_in(laptop, f"/mail/shop/{sent['id']}")
    page.get_by_role("button", name="Fetch").click()
    expect(page.locator("file-preview")).to_have_text("It failed")
    with page.expect_download() as download:
        page.get_by_role("link", name="run.log").click()
    assert download.value.path().read_text() == "It failed"
