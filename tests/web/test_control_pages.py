"""Peek, poke, stop, approvals and the audit log, from a browser."""

import re
import sys
from pathlib import Path
from urllib.parse import urljoin

import psutil
import pytest
from playwright.sync_api import expect

from relayd.control import audit
from relayd.seats import bindings
from relayd.teams.directory import find_team
from tests.support.browser import go
from tests.support.control import Site, held
from tests.support.fleet import Fleet
from tests.support.processes import eventually

HOSTILE = "</pre><img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("fleet"))
    try:
        laptop, server = map(Site, fleet.line(laptop="alice", server="bob"))
        with laptop.tmux, server.tmux:
            yield laptop, server
    finally:
        fleet.close()


@pytest.fixture
def laptop(pair):
    return pair[0]


@pytest.fixture
def server(pair):
    pair[1].forget_rules()
    return pair[1]


def open_seat(browser, site, seat):
    page = browser.log_in(site.machine)
    page.clock.install()
    page.locator(f"[data-seat={seat}]", has_text="claude").get_by_role("link").click()
    return page


def test_a_poke_is_approved_as_shown_and_markup_stays_text(browser, laptop, server):
    agent = server.agent()
    server.rule("allow", "peek")
    server.rule("ask", "poke")
    theirs, mine = browser.log_in(server.machine), open_seat(browser, laptop, agent.seat)
    mine.get_by_role("textbox").fill(f"{HOSTILE}\u200b")
    mine.keyboard.press("Enter")
    expect(mine.locator("#poke output")).to_contain_text("Waiting for a person on server")
    expect(theirs.locator("#needs pre")).to_have_text(f"{HOSTILE}\\u200b")
    expect(theirs).to_have_title("(1) Fleet · server · relayd")
    assert not agent.submitted and not theirs.locator("main img, main script").count()

    theirs.get_by_role("button", name="Approve").click()
    expect(mine.locator("#poke output")).to_contain_text("taken")
    assert HOSTILE in agent.submitted[0]
    expect(mine.locator("#screen")).to_contain_text("<img src=x onerror=alert(1)>")
    go(theirs, "/audit?op=poke")
    expect(theirs.locator("tbody tr").first).to_contain_text(HOSTILE)
    for page in (mine, theirs):
        assert not page.locator("main img, main script").count()


def poke_from(page, text):
    page.locator("#poke textarea").fill(text)
    page.get_by_role("button", name="Poke").click()
    return page.locator("#poke output")


@pytest.mark.long
def test_every_notice_ends_in_its_outcome(browser, laptop, server):
    browser.expects("403")
    agent = server.agent(busy=True)
    server.bind(agent.seat, agent.pid, conversation="talk-1", folder=str(agent.folder))
    argv = [sys.executable, str(agent.folder / "claude"), str(agent.folder)]
    Path(server.machine.home.config).write_text(f"[agent.claude]\nargv = {argv}")
    server.rule("ask", "poke")
    page = open_seat(browser, laptop, agent.seat)
    expect(note := poke_from(page, "dropped")).to_contain_text("Waiting for a person")
    server.machine.kill_daemon()

    def post(path, **fields):
        origin = urljoin(page.url, "/").rstrip("/")
        return page.request.post(origin + path, form=fields, headers={"origin": origin}).json()

    mail = eventually(lambda: post("/mail/shop", to="bob", body="later")["follow"])
    assert "has not left this machine" in post(mail)["say"]
    server.run("up")
    expect(note).to_contain_text("no longer waits: dropped")
    eventually(lambda: not post(mail)["follow"], "the mail to arrive")
    assert post(mail)["say"] == "Delivered."

    theirs = browser.log_in(server.machine, "/approvals")
    poke_from(page, "kept")
    theirs.get_by_role("button", name="Approve").click()
    expect(note).to_contain_text("until the agent is idle")
    agent.set(busy=False)
    for place in (note, theirs.locator("#toast")):
        expect(place).to_contain_text("taken (the agent took it")

    expect(poke_from(page, "too late")).to_contain_text("Waiting for a person")
    agent.kill()
    theirs.get_by_role("button", name="Approve").click()
    expect(theirs.locator("#toast[data-tone=bad]")).to_contain_text("No agent is running")
    expect(note).to_contain_text("No agent is running")

    server.rule("allow", "spawn")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#toast")).to_contain_text(f"Resumed {agent.seat} on server")
    with server.machine.open() as node:
        pid = bindings.holder(node, find_team(node, "shop").id, agent.seat).process.pid
    words = psutil.Process(pid).cmdline()
    server.machine.as_person("stop", agent.seat, "--force")
    assert "talk-1" in " ".join(words)


@pytest.mark.long
def test_ten_tabs_wait_for_approval_and_stay_live(browser, laptop, server):
    seat = server.agent().seat
    server.rule("ask", "peek")
    tabs = [open_seat(browser, laptop, seat)]
    expect(tabs[0].locator("#peek output")).to_contain_text("Waiting for a person")
    browser.expects("403")  # Only five requests of one sender may wait.
    for number in range(9):
        tabs.append(tabs[0].context.new_page())
        tabs[-1].goto(tabs[0].url if number < 4 else urljoin(tabs[0].url, "/approvals"))
    for tab in tabs[:5]:
        expect(tab.locator("#peek output")).to_contain_text("Waiting for a person")
    own = laptop.agent().seat
    laptop.rule("ask", "poke")
    request = held(laptop.start("poke", own, "hello", "--as", "alice"))
    expect(tabs[-1].locator(f"#approval-{request}")).to_be_visible()
    for tab in tabs:
        expect(tab).to_have_title(re.compile(r"^\(\d+\) "))
    laptop.run("deny", request)
    for tab in tabs[:5]:
        go(tab, "/audit")
    server.ends(seat, *[("peek", "expired", "not run")] * 5)


def test_denying_by_keyboard_keeps_to_its_request(browser, laptop, server):
    agent = server.agent()
    server.rule("ask", "poke")
    eventually(lambda: agent.seat in laptop.machine.seats())
    page = browser.log_in(server.machine, "/approvals")
    first = laptop.start("poke", agent.seat, "first", "--as", "alice")
    gone = held(first)
    second = laptop.start("poke", agent.seat, "second", "--as", "alice")
    page.locator(f"#approval-{held(second)}").get_by_role("button", name="Deny").focus()
    server.run("deny", gone)
    expect(page.locator("article")).to_have_count(1)
    page.keyboard.press("Enter")
    assert second.finish(timeout=30).code == 4 and not agent.submitted


def test_under_ask_a_page_asks_once_and_leaving_withdraws(browser, laptop, server):
    agent = server.agent()
    server.rule("ask", "peek")
    page = open_seat(browser, laptop, agent.seat)
    note = page.locator("#peek output")
    expect(note).to_contain_text("Waiting for a person")
    server.approve(note.inner_text().split()[-1])
    expect(page.locator("#screen")).to_contain_text("for shortcuts")
    page.clock.run_for(10_000)
    page.get_by_role("button", name="Peek again").click()
    expect(note).to_contain_text("Waiting for a person")
    go(page, "/")
    server.ends(agent.seat, ("peek", "approved", "shown"), ("peek", "expired", "not run"))


def test_a_still_screen_is_peeked_at_less_often_and_stays_live(browser, server):
    agent = server.agent()
    page = open_seat(browser, server, agent.seat)
    expect(page.locator("#screen")).to_contain_text("for shortcuts")
    peeks = []
    page.on("request", lambda request: request.url.endswith("/peek") and peeks.append(request))

    def all_are_answered():  # a turn is skipped while a peek is under way
        return sum(outcome == "shown" for *_, outcome in server.story(agent.seat)) > len(peeks)

    for _ in range(30):
        page.clock.run_for(2000)
        eventually(all_are_answered)
    assert 0 < len(peeks) <= 12
    server.machine.as_person("poke", agent.seat, "from elsewhere")
    page.clock.run_for(10_000)
    expect(page.locator("#screen")).to_contain_text("from elsewhere")


def test_a_refusal_names_the_rule_and_keeps_the_text(browser, laptop, server):
    browser.expects("403")
    page = open_seat(browser, laptop, server.agent().seat)
    expect(page.locator("#peek output")).to_contain_text("relayd policy add ask --op peek")
    page.get_by_role("textbox").fill("hello")
    page.get_by_role("button", name="Poke").click()
    expect(page.locator("#poke output")).to_contain_text("No rule lets")
    expect(page.get_by_role("textbox")).to_have_value("hello")


def test_stop_ends_only_the_agent_that_was_shown(browser, server):
    browser.expects("403")
    seat = server.agent().seat
    page = open_seat(browser, server, seat)
    page.on("dialog", lambda dialog: dialog.accept())
    expect(page.locator("#screen")).to_be_visible()
    server.agent(seat)
    expect(page.locator("#succeeded")).to_be_visible()
    page.get_by_role("button", name="Stop agent").click()
    expect(page.locator("#stop output")).to_contain_text("was left alone")
    with page.expect_navigation():
        page.get_by_role("link", name="Show it").click()
    page.get_by_role("button", name="Stop agent").click()
    expect(page.locator("#stop output")).to_contain_text("process gone: yes")
    eventually(lambda: server.machine.seats()[seat]["state"] == "offline")


def test_the_audit_log_filters_and_pages(browser, solo):
    with solo.open() as node:
        for n in range(120):
            known = {"team": "shop", "sender": f"{HOSTILE}@far", "key": "", "reason": HOSTILE}
            op = "poke" if n % 2 else "stop"
            audit.record(node, audit.AuditEntry(request=str(n), op=op, target=f"s{n}", **known))
    page = browser.log_in(solo, "/audit")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("s119 of shop")
    assert rows.first.inner_text().count(HOSTILE) == 2
    page.get_by_label("Operation").select_option("stop")
    expect(rows.first).to_contain_text("s118 of shop")
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(10)
    expect(rows.first).to_contain_text("s18 of shop")
