"""Rooms in a browser, on real nodes."""

import time
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from relayd.mail.sending import Draft
from relayd.rooms import directory, posts
from relayd.seats.caller import Caller, identify, user_name
from relayd.seats.directory import Seats
from relayd.teams.directory import find_team
from tests.support.browser import PHONE, go
from tests.support.control import Site, reaches
from tests.support.processes import eventually

LOST = "ERR_CONNECTION|ERR_INCOMPLETE|ERR_INTERNET|ERR_NETWORK|ERR_FAILED"
HOSTILE = '"><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}'


def open_room(machine, name="plan"):
    with machine.open() as node:
        return f"/rooms/{directory.open_room(find_team(node, 'shop'), name).id.hex()}"


def say(machine, seat, *bodies, room="plan"):
    with machine.open() as node, node.transaction():
        actor = identify(node, Caller(seat=seat))
        for body in bodies:
            posts.post(actor, directory.find_room(node, room), body)


def shown_posts(page):
    return page.locator("#posts .markdown")


@pytest.fixture
def pair(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    path = open_room(laptop)
    fleet.settle([laptop, server])
    return laptop, server, path


def test_an_erased_text_leaves_pages_that_are_open(browser, solo):
    path = open_room(solo)
    say(solo, "alice", "hunter2", "later")
    post = solo.json("search", "hunter2")[0]["id"]
    mail = solo.send("alice", "bob", "hunter2")
    page = browser.log_in(solo, path)
    expect(shown_posts(page)).to_have_text(["hunter2", "later"])
    solo.run("erase", post, "--as", "alice", "--yes")
    expect(shown_posts(page)).to_have_text(["[erased]", "later"])
    go(page, f"/mail/shop/{mail}")
    expect(page).to_have_title("hunter2 · solo · relayd")
    solo.run("erase", mail, "--as", "alice", "--yes")
    expect(page).to_have_title("(no subject) · solo · relayd")
    assert "hunter2" not in page.content()


def test_a_post_is_answered_from_another_node_and_typing_shows_there(browser, pair):
    laptop, server, path = pair
    with Site(server).tmux as tmux:
        say(server, "bob", "here")
        here, there = browser.log_in(laptop, path), browser.log_in(server, path)
        here.get_by_label("Your post").press_sequentially("Is it **done**?")
        expect(there.locator("#activity")).to_have_text(f"{user_name()}@laptop is typing")
        expect(here.locator("#activity")).to_have_text("")
        here.keyboard.press("Enter")
        (heard,) = eventually(lambda: server.json("inbox", "--as", "bob"))
        assert heard["person"] and heard["body"] == "Is it **done**?"
        say(server, "bob", "```\n12 passed\n```")
        expect(shown_posts(here)).to_have_text(["here", "Is it done?", "12 passed"])
        expect(here.locator("#posts pre code")).to_have_text("12 passed")

        expect(here.locator("#member-bob .badge")).to_have_text("no agent")
        server.run("seat", "claim", "bob", "--pid", str(tmux.agent(busy=True).pid))
        expect(here.locator("#activity")).to_have_text("bob is thinking")
        expect(there.locator("#activity")).not_to_contain_text("typing")


def test_reconnecting_misses_nothing_and_doubles_nothing(browser, pair):
    browser.expects(LOST)
    laptop, server, path = pair
    page = browser.log_in(laptop, path)
    page.evaluate("window.unreloaded = true")
    say(server, "bob", "first")
    expect(shown_posts(page)).to_have_text(["first"])
    server.run("down")
    say(server, "bob", "written early, arrives late")
    laptop.run("down")
    during = [f"restart {n}" for n in range(70)]
    say(laptop, "alice", *during)
    laptop.run("up")
    expect(shown_posts(page)).to_have_text(["first", *during])

    page.context.set_offline(True)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # drops the open stream
    expect(page.locator("#connection")).to_be_visible()
    server.run("up")
    with laptop.open() as node:
        room = directory.find_room(node, "plan")
        eventually(lambda: len(list(posts.latest(node, room, 0))) == 72)
    page.context.set_offline(False)
    expect(shown_posts(page)).to_have_text(["first", *during, "written early, arrives late"])
    assert page.evaluate("window.unreloaded")


def test_a_draft_survives_a_lost_answer_and_its_retry_posts_once(browser, solo):
    browser.expects(LOST)
    page = browser.log_in(solo, open_room(solo))
    page.route("**/post", lambda route: (route.fetch(), route.abort()), times=1)
    composer = page.get_by_label("Your post")
    composer.fill("once")
    composer.press("Enter")
    expect(page.locator("#composer output")).to_contain_text("did not answer")
    expect(shown_posts(page)).to_have_text(["once"])
    page.reload()
    for body in ("once", ""):
        expect(composer).to_have_value(body)
        composer.press("Enter")
    for count in (2, 3):  # the same words, typed anew, are another post
        composer.fill("once")
        composer.press("Enter")
        expect(composer).to_have_value("")
        expect(shown_posts(page)).to_have_count(count)


def test_watching_pages_back_and_leaves_no_trace(browser, solo):
    path, bodies = open_room(solo), [f"@bob {n}" for n in range(120)]
    say(solo, "alice", *bodies)
    page = browser.log_in(solo, path)
    expect(shown_posts(page)).to_have_text(bodies[-50:])
    expect(shown_posts(page).last).to_be_in_viewport()
    for shown in (100, 120):
        page.get_by_role("button", name="Earlier posts").click()
        expect(shown_posts(page)).to_have_text(bodies[-shown:])
    expect(page.locator("#earlier")).to_be_hidden()
    say(solo, "alice", "more")
    page.get_by_role("button", name="New posts").click()
    expect(shown_posts(page).last).to_be_in_viewport()
    assert {name: seat["unread"] for name, seat in solo.seats().items()} == {"alice": 0, "bob": 120}


def test_a_hit_opens_at_its_post_and_back_returns_to_the_place(browser, solo):
    path, bodies = open_room(solo), [f"needle {n}" for n in range(120)]
    say(solo, "alice", *bodies)
    now, hour = datetime.now(ZoneInfo("Asia/Tokyo")), timedelta(hours=1)
    query = f"needle after:{now - hour:%Y-%m-%dT%H:%M} before:{now + hour:%Y-%m-%dT%H:%M}"
    page = browser.log_in(solo, f"/search?{urlencode({'q': query})}", timezone_id="Asia/Tokyo")
    for shown in (bodies[70:], bodies[20:70]):
        expect(page.locator("article .exact")).to_have_text(shown[::-1])
        page.get_by_role("link", name="Older results").click()
    page.get_by_role("link", name="needle 15").click()
    marked = page.locator("#posts [aria-current] .markdown")
    expect(marked).to_have_text("needle 15")
    expect(marked).to_be_in_viewport()
    say(solo, "alice", "live")
    expect(shown_posts(page)).to_have_text([*bodies[5:65], "live"])
    page.get_by_role("button", name="Later posts").click()
    expect(shown_posts(page)).to_have_text([*bodies[5:115], "live"])
    page.get_by_role("button", name="Later posts").click()
    expect(shown_posts(page)).to_have_text([*bodies[5:], "live"])

    place = shown_posts(page).filter(has_text="needle 40")
    place.evaluate("post => post.scrollIntoView()")
    top = place.bounding_box()["y"]
    page.get_by_role("link", name="alice").click()
    page.wait_for_url("**/seats/shop/alice")
    page.go_back()
    eventually(lambda: abs(place.bounding_box()["y"] - top) < 2)
    page.get_by_role("link", name="Go to the latest").click()
    page.wait_for_url(f"**{path}")
    expect(shown_posts(page).last).to_be_in_viewport()


def test_new_posts_mentions_and_withdrawals_show_while_the_page_is_open(browser, solo):
    path, _ = open_room(solo), open_room(solo, "other")
    page = browser.log_in(solo, path)
    page.on("dialog", lambda question: question.accept())
    page.get_by_label("Your post").fill("mine")
    page.keyboard.press("Enter")
    page.get_by_text("Change").click()
    page.get_by_role("button", name="Retract").click()
    expect(page.locator("#posts .stale .badge.warn")).to_have_text(["retracted"])
    page.get_by_role("button", name="Erase").click()
    expect(shown_posts(page)).to_have_text(["[erased]"])
    say(solo, "alice", "draft")
    expect(shown_posts(page).last).to_have_text("draft")
    with solo.open() as node:
        old = solo.json("search", "draft")[0]["id"]
        actor, room = identify(node, Caller(seat="alice")), directory.find_room(node, "plan")
        posts.post_draft(actor, room, Draft(to=[], body="final", replaces=old))
    expect(page.locator("#posts .stale .badge.warn")).to_have_text(["erased", "replaced"])

    mention = f"@{user_name()}@solo look"
    say(solo, "alice", mention, mention, mention, room="other")
    badges = page.locator(".sidebar .badge:visible")
    expect(badges).to_have_text(["new", "3 mentions"])
    page.get_by_role("link", name="other").click()
    expect(badges).to_have_text(["3 mentions"])
    marks = page.get_by_role("button", name="Mark as read")
    marks.first.click()
    expect(marks).to_have_count(2)
    page.get_by_role("link", name="2 unread mentions").click()
    expect(page.locator("#posts [aria-current]")).to_contain_text("mentions you")
    page.get_by_role("button", name="Mark all as read").click()
    expect(marks).to_have_count(0)
    expect(badges).to_have_count(0)


def test_launching_pinning_and_the_idle_stop(browser, pair):
    browser.expects("status of 403")
    laptop, server, path = pair
    site, idle_s = Site(server), 5
    server.run("team", "create", "shop", "--project", server.folder)
    Path(server.home.config).write_text(
        '[agent.idler]\nargv = ["cat"]\n[notify]\ncommand = ["true"]\n'
    )
    Path(laptop.home.config).write_text(f"[rooms]\nidle_stop = {idle_s}\n")
    reaches(laptop, server)
    page = browser.log_in(laptop, path)
    form, said = page.locator("#launch"), page.locator("#launch output")
    page.get_by_text("Launch an agent").click()
    form.get_by_label("Agent").fill("idler")
    form.get_by_label("Node").select_option(label="server")
    form.get_by_role("button").click()
    expect(said).to_contain_text("relayd policy add")

    site.rule("ask", "spawn")
    form.get_by_role("button").click()
    expect(said).to_contain_text("Waiting for a person on server")
    site.approve(said.inner_text().split()[-1])
    expect(said).to_have_text("Launched idler on server.")
    expect(said).to_be_in_viewport()
    unwatched_end = time.monotonic() + idle_s + 1
    page.get_by_role("button", name="Pin idler").click()
    page.get_by_role("button", name="Unpin idler").click()
    expect(page.get_by_role("button", name="Pin idler", exact=True)).to_be_visible()
    eventually(lambda: time.monotonic() > unwatched_end)
    assert site.story("idler")[-1] == ("spawn", "approved", "spawned")
    go(page, "/rooms")
    eventually(lambda: site.story("idler")[-1] == ("stop", "allowed", "stopped"), "the idle stop")

    site.rule("allow", "stop")
    go(page, path)
    page.get_by_text("Launch an agent").click()
    form.get_by_label("Agent").fill("idler")
    form.get_by_label("Node").select_option(label="server")
    form.get_by_role("button").click()
    expect(said).to_contain_text("Waiting for a person on server")
    site.approve(said.inner_text().split()[-1])
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Stop idler").click()
    expect(page.locator("#member-idler .badge")).to_have_text("no agent")
    assert site.entries(target="idler")[-1].sender != "relayd@server"
    page.get_by_role("link", name="idler").click()
    page.wait_for_url("**/seats/shop/idler")


def test_markup_stays_text(browser, solo):
    path = open_room(solo, HOSTILE)
    body = f"{HOSTILE} [a](javascript:alert(3)) ![b](/logout)"
    say(solo, "alice", body, room=HOSTILE)
    page = browser.log_in(solo, path, viewport=PHONE)
    say(solo, "alice", body, "wide" * 200, room=HOSTILE)

    def is_harmless():
        expect(page.locator("main :is(img, script, [href^=javascript])")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    expect(shown_posts(page)).to_have_text([body, body, "wide" * 200])
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    assert page.title().startswith(HOSTILE)
    is_harmless()
    solo.send("alice", "bob", body, "--subject", HOSTILE)
    for listing in ("/rooms", "/mail"):
        go(page, listing)
        is_harmless()
        page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator(".markdown")).to_have_text(body)
    is_harmless()


def test_by_keyboard_alone(browser, solo):
    page = browser.log_in(solo, "/rooms", permissions=["clipboard-read", "clipboard-write"])
    keys = page.keyboard

    def reach(text, key="Tab"):
        focused = "document.activeElement.matches('a, summary, button') && document.activeElement"
        eventually(
            lambda: keys.press(key) or text in page.evaluate(f"({focused}).textContent ?? ''")
        )
        keys.press("Enter")

    reach("New room")
    keys.press("Tab")
    keys.type("release plan\n")
    composer = page.get_by_label("Your post")
    expect(composer).to_be_focused()
    page.wait_for_selector("body[data-live=on]")
    keys.type("one")
    composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    composer.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    keys.press("Shift+Enter")
    keys.type("two\n")
    expect(shown_posts(page)).to_have_text(["one\ntwo"])
    expect(composer).to_be_focused()
    reach("Copy id", "Shift+Tab")
    expect(page.locator("#toast")).to_have_text("Copied.")
    with solo.open() as node:
        room = directory.find_room(node, page.evaluate("navigator.clipboard.readText()"))
        (member,) = directory.members(Seats(find_team(node, "shop")), room)
    assert room.name == "release plan" and member.seat.is_person
