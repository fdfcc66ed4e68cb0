"""Mail that stays unread is told again or shown as a problem, and urgent mail does not wait."""

import json
import os

import pytest

from relayd.seats import bindings
from relayd.seats.health import SeatHealth
from relayd.wake import alerts, notices, stalls, usage_limits
from relayd.wake.reminders import Told
from relayd.wake.route import WakeRoute
from relayd.wake.select_route import deliver_through
from tests.support.mail import clock_off_by
from tests.support.processes import eventually
from tests.support.tmux import Tmux
from tests.wake.test_waking import arm, seated, woken

LIMIT = {"error": "rate_limit", "last_assistant_message": "Limit reached; resets 5pm"}


def at_tool_call(agent, event="PostToolUse", **more):
    said = agent.hook(event, **more)
    return said and json.loads(said)["hookSpecificOutput"]["additionalContext"]


def wake_at(node, seconds):
    """Return the line that a wake would give so much later, and have it taken."""
    (binding,) = bindings.active(node)
    with clock_off_by(node, seconds):
        if notice := notices.prepare(node, binding, "pane"):
            notices.confirm(node, binding.generation, notice.mark)
    return notice and notice.line


@pytest.mark.quick
def test_reminders_back_off_and_stop_at_the_budget(solo):
    with open(solo.home.config, "w") as file:
        file.write("[wake]\nseat_budget = 4\n[notify]\ncommand = []\n")
    seated(solo, "bob")
    solo.send("alice", "bob", "hello")
    with solo.open() as node:
        told = {at: line for at in range(0, 400, 8) if (line := wake_at(node, at))}
        assert list(told) == [0, 16, 48, 112]
        assert ["reminder" in line for line in told.values()] == [False, True, True, True]
        assert notices.backlog(node, bindings.active(node)[0]).paused


def test_a_lost_context_or_a_new_agent_is_told_at_once(solo):
    bob = seated(solo, "bob")
    solo.send("alice", "bob", "hello")
    assert bob.hook("Stop") and not bob.hook("Stop")
    for source in ("compact", "clear"):
        bob.hook("SessionStart", source=source)
        assert "reminder" in bob.hook("Stop") and not bob.hook("Stop")
    bob.exit()
    assert "hello" in seated(solo, "bob").hook("Stop")


def test_at_a_limit_new_mail_waits_for_the_back_off_unless_it_is_urgent(solo):
    bob = seated(solo, "bob")
    solo.send("alice", "bob", "first")
    assert bob.hook("Stop")
    bob.hook("StopFailure", **LIMIT)
    solo.send("alice", "bob", "second")
    with solo.open() as node:
        assert not wake_at(node, 0)
        solo.send("alice", "bob", "third", "--urgent")
        assert "third" in wake_at(node, 0)
        assert "reminder" in bob.hook("Stop")  # a turn has worked
        assert not usage_limits.current(node, bindings.active(node)[0].generation)


def test_a_limited_agent_with_a_task_and_no_mail_is_told_to_go_on(solo):
    bob = seated(solo, "bob")
    bob.hook("StopFailure", **LIMIT)
    with solo.open() as node:
        assert not wake_at(node, 60)  # Its person prompts it again.
        bob.run("task", "claim", solo.json("task", "add", "Ship it", "--as", "alice")["id"])
        told = [at for at in range(60, 200, 8) if "Go on" in (wake_at(node, at) or "")]
        assert told == [60, 76, 108, 172]
        assert not bob.hook("Stop") and not wake_at(node, 900)


def test_a_lead_hears_once_of_a_limit_however_many_turns_meet_it(solo):
    with open(solo.home.config, "w") as file:
        file.write('[tasks]\nwaiting_after = "0s"\nidle_after = "0s"\n')
    solo.run("up")
    bob = seated(solo, "bob")
    bob.hook("UserPromptSubmit", prompt="work")
    bob.run("task", "claim", solo.json("task", "add", "Ship it", "--as", "alice")["id"])
    for _ in range(2):
        bob.hook("StopFailure", **LIMIT)
        eventually(lambda: solo.seats()["bob"]["presence"] == "limited")
        eventually(lambda: any("usage limit" in each for each in solo.bodies()), "the news")
        bob.hook("UserPromptSubmit", prompt="again")
        eventually(lambda: solo.seats()["bob"]["presence"] == "thinking")
    bob.hook("Stop")
    eventually(lambda: any("idle worker" in each for each in solo.bodies()), "later news")
    assert sum("usage limit" in each for each in solo.bodies()) == 1


@pytest.mark.parametrize(
    ("event", "presence"), [("PermissionRequest", "waiting"), ("Stop", "idle")]
)
def test_what_only_hooks_have_said_outlasts_a_restart(solo, event, presence):
    solo.run("up")
    bob = seated(solo, "bob")
    bob.hook("UserPromptSubmit", prompt="work")
    bob.hook(event)
    eventually(lambda: solo.seats()["bob"]["presence"] == presence)
    solo.run("down")
    solo.run("up")
    eventually(lambda: solo.seats()["bob"]["presence"] == presence)
    assert [each["kind"] for each in solo.json("attention")] == ["prompt"] * (event != "Stop")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("backlog", "reachable", "waited_s", "why"),
    [
        ({"told": Told(1)}, True, 600, None),
        ({"told": Told(2)}, True, 5, "told 2 times"),
        ({"paused": True}, True, 0, "budget"),
        ({"due": True}, False, 5, None),
        ({"due": True}, False, 30, "nothing can wake"),
        ({"due": True}, True, 30, None),
        ({"due": True}, True, 90, "half-typed"),
    ],
)
def test_what_counts_as_a_stall(backlog, reachable, waited_s, why):
    health = SeatHealth(generation=1, state="here", reason="a half-typed prompt")
    when = {"since_ms": 0, "now_ms": waited_s * 1000}
    stall = stalls.find_stall(
        health, stalls.UnreadState(True, **backlog), reachable=reachable, **when
    )
    assert why in stall.why if why else stall is None


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_urgent_mail_withdrawals_and_alerts_are_told_once_at_a_tool_call(solo, daemon):
    solo.run(daemon)
    bob = seated(solo, "bob")
    read = [solo.send("alice", "bob", body) for body in ("delete it", "use port 1")]
    bob.run("inbox")
    bob.hook("UserPromptSubmit", prompt="work")
    solo.run("retract", solo.send("alice", "bob", "never read"), "--as", "alice")
    plain = solo.send("alice", "bob", "no hurry")
    assert not at_tool_call(bob)

    urgent = solo.send("alice", "bob", "stop now", "--urgent")
    assert not at_tool_call(bob, agent_id="a-subagent")
    assert "stop now" in at_tool_call(bob) and not at_tool_call(bob)
    assert [solo.receipts(each)["bob"] for each in (plain, urgent)] == ["replicated", "noticed"]

    solo.run("retract", read[0], "--as", "alice")
    successor = solo.send("alice", "bob", "use port 2", "--replaces", read[1])
    with solo.open() as node:
        for _ in range(2):
            alerts.add(node, bindings.active(node)[0].generation, "Mind the gap.")
    said = at_tool_call(bob, "PostToolUseFailure")
    assert read[0][:8] in said and "retracted" in said and f"replaced by {successor[:8]}" in said
    assert said.count("Mind the gap.") == 1
    solo.run("retract", read[1], "--as", "alice")
    solo.run("rebuild")
    assert not at_tool_call(bob)
    assert daemon == "up" or not os.path.exists(solo.home.alert_flag)
    assert "(3 unread)" in bob.hook("Stop")
    assert [each["urgent"] for each in bob.json("inbox")] == [False, True, False]


@pytest.mark.long
def test_a_limit_and_its_stall_show_on_another_node_and_outlast_a_restart(fleet):
    a, b = fleet.line(a="alice", b="bob")
    bob = seated(b, "bob")
    log = arm(bob, "bob")
    sent = a.send("alice", "bob", "hello")
    bob.hook("UserPromptSubmit", prompt=woken(log))
    bob.hook("StopFailure", **LIMIT)
    eventually(lambda: "resets 5pm" in a.run("status", "--problems").out, "a problem")
    seen = a.seats()["bob"]
    assert (seen["presence"], seen["limit"]) == ("limited", LIMIT["last_assistant_message"])
    b.run("down")
    b.run("up")
    eventually(lambda: b.seats()["bob"]["limited_since"] == seen["limited_since"])

    log = arm(bob, "bob")
    eventually(log.exists, "a reminder", timeout=40)
    bob.hook("UserPromptSubmit", prompt=woken(log))
    bob.run("inbox")
    assert not bob.hook("Stop")
    eventually(lambda: a.seats()["bob"]["presence"] == "idle")
    a.run("status", "--check")

    log = arm(bob, "bob")
    a.run("retract", sent, "--as", "alice")
    assert "retracted" in woken(log)


def test_a_notice_whose_enter_was_kept_back_is_submitted_later(solo):
    solo.run("up")
    with Tmux(solo) as tmux:
        agent = tmux.agent(dialog_on_paste=True)
        solo.run("seat", "claim", "bob", "--pid", str(agent.pid))
        sent = solo.send("alice", "bob", "hello")
        tmux.wait_for(agent.pane, "Do you want to proceed?")
        agent.set(dialog_on_paste=False, dialog=True)
        eventually(lambda: solo.seats()["bob"]["presence"] == "waiting")
        agent.set(dialog=False)
        eventually(lambda: solo.receipts(sent) == {"bob": "noticed"})
        (line,) = agent.submitted
        assert "hello" in line


@pytest.mark.quick
def test_an_error_in_a_plugins_route_fails_that_route():
    class Broken(WakeRoute):
        name = "pipe"

        def deliver(self, home, binding, text):
            raise RuntimeError("boom")

    result = deliver_through(Broken(), None, None, "hello")
    assert result.outcome == "failed" and "pipe is broken" in result.reason
