"""The real agents get their mail after a usage limit, during a turn, and in a tiny pane."""

import pytest

from tests.support.model import call
from tests.support.processes import eventually

pytestmark = pytest.mark.long
WORDS = "You have reached your usage limit"
REFUSALS = {
    "claude": {"type": "error", "error": {"type": "rate_limit_error", "message": WORDS}},
    "codex": {"error": {"type": "usage_limit_reached", "message": WORDS}},
    "opencode": {"type": "error", "error": {"type": "rate_limit_error", "message": WORDS}},
}


@pytest.mark.parametrize("harness", REFUSALS)
def test_mail_outlasts_a_usage_limit_and_urgent_mail_joins_a_turn(desks, harness):
    (desk,) = desks("laptop")
    machine, model = desk.machine, desk.model
    agent = desk.start(harness, env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    desk.await_seat(harness, presence="idle")
    model.on("] Mail from", call("inbox"))
    model.refusal = (429, REFUSALS[harness])
    first = machine.send("script", harness, "delete the branch")
    desk.await_seat(harness, presence="limited")
    assert "limit" in machine.seats()[harness]["limit"]
    eventually(lambda: "usage limit" in machine.run("status", "--problems").out, "a problem")
    model.refusal = None
    eventually(lambda: model.said("delete the branch", "result"), "the mail to be read", 90)
    desk.await_seat(harness, presence="idle", stall=None)

    def interrupt(_):
        machine.send("script", harness, "change of plan", "--urgent")
        machine.run("retract", first, "--as", "script")
        machine.send("script", harness, "no hurry")
        return call("whoami")

    model.on("] Mail from")
    model.on("do some work", interrupt, call("whoami"))
    agent.prompt("do some work")

    def told(words):
        return [sum(text.count(words) for _, text in each.turns) for each in model.requests]

    eventually(lambda: any(told("no hurry")), "the turn's end", 60)
    end = told("no hurry").count(0)
    for words in ("change of plan", "was retracted"):
        assert told(words)[end - 1] == told(words)[end] == 1


def test_claude_is_woken_in_a_tiny_pane(desks):
    (desk,) = desks("laptop", config="[wake]\nnative = false\n")
    agent = desk.start("claude")
    desk.await_seat("claude", route="pane")
    desk.tmux("resize-window", "-t", agent.pane, "-x", 30, "-y", 12)
    eventually(lambda: "\n" + "─" * 30 + "\n" in agent.screen(), "the smaller screen")
    desk.model.on("] Mail", call("inbox"))
    desk.await_read(desk.machine.send("script", "claude", "a long subject " * 9))
