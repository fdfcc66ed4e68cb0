"""What the pages show of a real agent on a server that is reached only through real SSH."""

import re
import shlex
import threading
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from relayd.seats.caller import user_name
from tests.support.browser import browser, chromium, go  # noqa: F401
from tests.support.fleet import RELAYD
from tests.support.model import call
from tests.support.processes import free_address
from tests.support.sshd import Sshd, forget_logins

pytestmark = pytest.mark.long
NOTICE = "] Mail from"
LOST = "ERR_CONNECTION|ERR_INCOMPLETE|ERR_EMPTY_RESPONSE|ERR_SOCKET"


def shows(page, words, within="main"):
    """The words are in view, and not only in something folded away."""
    expect(page.locator(within)).to_contain_text(words, use_inner_text=True)


class Forward:
    """The manual's `ssh -L` command, with another port at each end."""

    def __init__(self, laptop, sshd):
        self.there, self.here = (free_address().partition(":")[2] for _ in range(2))
        forward = ["-tt", "-L", f"127.0.0.1:{self.here}:127.0.0.1:{self.there}"]
        asking = ["~/.local/bin/relayd", "web", "--print-url", "--port", self.there, ";", "cat"]
        self._laptop, self._argv = laptop, [*shlex.split(sshd.ssh), *forward, "server", *asking]

    def open(self):
        self.ssh = self._laptop.spawn(self._argv)
        link = self.ssh.stdout.readline().decode().strip()
        return link.replace(f":{self.there}/", f":{self.here}/")


def a_post_wakes_the_agent(desk, near, far, room):
    may_answer = threading.Event()

    def answer(_):
        may_answer.wait(90)
        return call("room_post", room=room, body="Main is green.")

    desk.model.on("] A post in the room", call("inbox"), answer)
    for page in (near, far):
        go(page, f"/rooms/{room}")
        shows(page, "idle", "#member-claude")
    far.get_by_label("Your post").fill("How is main?")
    far.keyboard.press("Enter")
    for page in (near, far):
        shows(page, "claude is thinking")
    may_answer.set()
    for page in (near, far):
        shows(page, "Main is green.")
        shows(page, "idle", "#member-claude")
        expect(page.locator("main")).not_to_contain_text("is thinking")
    assert desk.model.said("How is main?", "result")


def mail_is_noticed_and_then_read(desk, agent, laptop, page):
    desk.model.on(NOTICE)
    sent = laptop.as_person("send", "claude", "No hurry.", "--json").json()["id"]
    go(page, f"/mail/shop/{sent}")
    shows(page, "claude: noticed")
    desk.await_seat("claude", presence="idle")
    assert not desk.model.said("No hurry.", "result")
    desk.model.on("look now", call("inbox"))
    agent.prompt("look now")
    shows(page, "claude: read")
    desk.await_seat("claude", presence="idle")


def a_task_is_abandoned(desk, near, far, room):
    desk.model.on(NOTICE, call("inbox"), call("task_next"))
    go(far, f"/rooms/{room}")
    go(near, "/tasks/shop")
    near.get_by_label("Title").fill("Paint the shop")
    near.locator("[name=assignee]").fill("claude")
    near.get_by_role("button", name="Add task").click()
    near.locator("#column-active").get_by_role("link", name="Paint the shop").click()
    shows(near, "claude on server")
    psutil.Process(desk.binding("claude").agent.pid).kill()
    desk.agents.clear()
    shows(near, "the agent of claude ended while holding it")
    expect(near.locator("#state")).to_have_text("ready")
    expect(near.locator("main")).not_to_contain_text("Held by")
    shows(far, "no agent", "#member-claude")


def the_forward_drops_and_returns(server, forward, page, room):
    page.evaluate("window.unreloaded = true")
    forward.ssh.kill()
    shows(page, "connection to the node is lost", "body")
    server.run("room", "post", room, "While you were away.", "--as", "script")
    forward.open()
    shows(page, "While you were away.")
    expect(page.locator("#connection")).to_be_hidden()
    assert page.evaluate("window.unreloaded")


def ssh_fails_and_is_mended(laptop, sshd, page):
    def dial_again():
        laptop.run("down")
        forget_logins(laptop)
        laptop.run("up")

    go(page, "/")
    shows(page, "claude on server died")
    shows(page, "abandoned (by claude): Paint the shop")
    expect(page.locator(f"[data-seat='{user_name()}@laptop']")).to_contain_text("1 unread")
    key, config = sshd.authorized.read_text(), sshd.config.read_text()
    sshd.authorized.write_text("")
    dial_again()
    shows(page, re.compile("Permission denied.*authorized_keys", re.S))

    sshd.authorized.write_text(key)
    sshd.configure(f"Port {free_address().partition(':')[2]}")
    dial_again()
    laptop.as_person("send", "script", "Are you there?")
    shows(page, re.compile("1 message waiting.*Connection refused.*that sshd runs", re.S))

    sshd.config.write_text(config)
    dial_again()
    shows(page, "2 of 2 in contact")
    expect(page.locator("main")).not_to_contain_text(re.compile("denied|Connection refused"))


def test_a_morning_in_the_browser(fleet, desks, request):
    # Asked for here, so that Chromium starts only inside the namespaces.
    tabs = request.getfixturevalue("browser")
    tabs.expects(LOST)
    (desk,) = desks("server")
    server, laptop = desk.machine, fleet.machine("laptop")
    (server.folder / ".local/bin").mkdir(parents=True, exist_ok=True)
    (server.folder / ".local/bin/relayd").symlink_to(RELAYD)
    server.run("setup", "--apply", "--harness", "claude", "--approve-task-tools")
    sshd = Sshd(server)
    laptop.run("peer", "add", "server", "--ssh", sshd.ssh)
    room = server.json("room", "create", "plan")["id"]
    agent = desk.start("claude")
    desk.model.on("join us", call("room_join", room=room))
    desk.await_seat("claude", presence="idle")
    agent.converse("join us")
    forward, near, far = Forward(laptop, sshd), tabs.log_in(laptop), tabs.page()
    far.goto(forward.open())
    far.wait_for_selector("body[data-live=on]")
    assert urlsplit(far.url).port == int(forward.here)
    fleet.settle([laptop, server])

    a_post_wakes_the_agent(desk, near, far, room)
    mail_is_noticed_and_then_read(desk, agent, laptop, near)
    a_task_is_abandoned(desk, near, far, room)
    the_forward_drops_and_returns(server, forward, far, room)
    ssh_fails_and_is_mended(laptop, sshd, near)
