"""What is announced, where, and how often."""

import json
import sys
from pathlib import Path

import pytest

from relayd.announce.message import compose
from relayd.attention.model import AttentionItem
from relayd.common import notify
from relayd.seats.caller import user_name
from tests.support.browser import login_link
from tests.support.ntfy import Ntfy
from tests.support.processes import eventually, free_address


@pytest.fixture
def ntfy():
    with Ntfy() as made:
        yield made


def problems(machine):
    return " ".join(each["what"] for each in machine.json("status")["problems"])


@pytest.mark.quick
def test_only_the_owner_lets_details_out():
    mail = AttentionItem(
        id="ab",
        kind="mail",
        node="n",
        since="",
        text="lead wrote to you: SUBJECT",
        next_step="Run `relayd read ab`.",
        detail="BODY",
    )
    told = ("relayd: lead wrote to you", "https://h/attention/ab\nRun `relayd read ab`.")
    assert compose([mail], "https://h", details=False) == told
    assert "SUBJECT" not in (burst := str(compose([mail] * 30, "", details=False)))
    assert "BODY" not in burst and "30 things" in burst and "22 more" in burst
    assert "SUBJECT" in (whole := str(compose([mail], "", details=True))) and "BODY" in whole


@pytest.mark.quick
def test_a_missing_extra_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    found, (problem,) = notify.destinations(notify.NotifySettings((), ("ntfy://127.0.0.1/a",)))
    assert not found and "relayd[notify]" in problem.fix


@pytest.mark.long
def test_a_failure_is_shown_and_retried_and_nothing_is_said_twice(solo, ntfy):
    told = solo.folder / "told"
    command = json.dumps(["sh", "-c", 'echo "$1 / $2" >>"$0"', str(told)])
    urls = json.dumps([ntfy.url, f"nonsense://{ntfy.topic}"])
    Path(solo.home.config).write_text(f"[notify]\ncommand = {command}\nurls = {urls}\n")
    assert "URL 2 of [notify]" in problems(solo)
    tried = solo.run("notify", "test", code=1).out
    assert "Sent to URL 1" in tried and "URL 2" in tried and "a test" in ntfy.received.pop()
    shown = tried + solo.run("doctor", code=1).out
    assert shown.count("URL 2") == 2

    Path(solo.home.config).write_text(f'[notify]\ncommand = {command}\nurls = ["{ntfy.url}"]\n')
    ntfy.status, me = 500, f"{user_name()}@solo"
    solo.as_person("inbox")
    for number in range(23):
        solo.send("alice", me, f"BODY {number}", "--subject", "SUBJECT")
    solo.run("up")
    eventually(lambda: "URL 1 of [notify]" in problems(solo) and ntfy.refused > 1)
    shown += problems(solo) + Path(solo.home.daemon_log).read_text()
    ntfy.status = 200
    assert "21 things need you" in ntfy.wait_for("alice wrote to you")
    eventually(lambda: not problems(solo))

    newest = solo.json("history", "--limit", "1")[0]["id"]
    solo.as_person("read", newest)  # An older message takes its place in the list.
    solo.send("bob", me, "BODY")
    assert "alice" not in ntfy.wait_for("bob wrote to you") and len(ntfy.received) == 2
    eventually(lambda: "relayd: bob wrote to you / Run" in told.read_text())
    solo.run("down")
    solo.send("alice", me, "BODY")
    solo.run("up")
    assert "bob" not in ntfy.wait_for("relayd: alice wrote to you") and len(ntfy.received) == 3
    assert told.read_text().count("21 things") == 1
    everything = shown + told.read_text() + str(ntfy.received)
    assert not any(secret in everything for secret in (ntfy.topic, "BODY", "SUBJECT"))


@pytest.mark.long
def test_a_server_announces_while_the_laptop_sleeps_and_only_one_node_does(fleet, ntfy):
    laptop, hub, server = nodes = fleet.line(laptop="a", hub="b", server="lead")
    laptop.as_person("inbox")
    fleet.settle(nodes)
    ntfy.configure(laptop)
    ntfy.configure(server)
    origin, me = "https://server.example.test", f"{user_name()}@laptop"
    login_link(server, "--origin", origin, "--port", free_address().partition(":")[2])
    laptop.run("down")
    server.send("lead", me, "Which one?")
    (item,) = (each for each in server.json("status")["attention"] if each["kind"] == "mail")
    assert f"{origin}/attention/{item['id']}" in ntfy.wait_for("lead wrote to you")

    laptop.run("up")
    fleet.settle(nodes)
    hub.send("b", me, "And this?")
    assert origin in ntfy.wait_for("b wrote to you")
    server.run("down")
    laptop.send("a", me, "Now the laptop is alone.")
    assert origin not in ntfy.wait_for("a wrote to you")
    assert "".join(ntfy.received).count("wrote to you") == 3
