"""The real Copilot CLI is seated and woken, through its pane and through relayd's extension."""

import json
import subprocess
import threading

import pytest

from relayd.wake.transcripts import tail
from tests.support.model import call
from tests.support.processes import eventually
from tests.support.profiles.copilot import CopilotExtensionProfile, CopilotProfile
from tests.support.scenario import NOTICE, Scenario

pytestmark = pytest.mark.long


def clear(scenario):
    """The seat follows it to a new conversation, which nobody prompts."""
    first = scenario.desk.binding("copilot")
    scenario.agent.prompt("/clear")
    eventually(lambda: scenario.desk.binding("copilot").conversation != first.conversation)
    assert scenario.desk.binding("copilot").generation == first.generation
    scenario.await_idle()


def hears_urgent_mail_that_its_subagent_has_seen(scenario):
    model, arrived = scenario.model, threading.Event()
    task = call("task", agent_type="general-purpose", name="a", description="a", prompt="help me")
    model.on("delegate", lambda _: arrived.wait(60) and task, call("inbox"))
    model.on("help me", call("inbox"))
    scenario.agent.converse("delegate")
    sent = scenario.mail("--urgent")
    arrived.set()

    def readers():
        shown = (r for r in model.requests if f"--- message {sent[:6]}" in r.turns[-1][1])
        return ["subagent" if "delegate" not in str(r.turns[1:]) else "agent" for r in shown]

    eventually(lambda: readers() == ["subagent", "agent"], "both to read it", 60)
    assert model.said("[relayd", "result")
    scenario.await_idle()


def waits_out_a_limit(scenario):
    scenario.model.retry_after = 1  # Its own back-off takes 50 seconds.
    scenario.model.refusal = (429, {"error": {"message": "You have used this week's requests"}})
    scenario.agent.prompt("one more thing")
    scenario.desk.await_seat("copilot", presence="limited")
    assert "this week's requests" in scenario.machine.run("status", code=None).out
    scenario.model.refusal = None
    scenario.agent.prompt("try again")
    scenario.await_idle()


def test_it_is_woken_through_its_pane_by_default(fleet, desk_at):
    scenario = Scenario(fleet, desk_at, CopilotProfile())
    desk, model = scenario.desk, scenario.model
    scenario.set_up()
    assert not [path for path in scenario.added if path.name in ("settings.json", "extension.mjs")]
    scenario.start()
    scenario.keeps_a_draft()
    scenario.keeps_a_dialog()
    hears_urgent_mail_that_its_subagent_has_seen(scenario)
    binding = desk.binding("copilot")
    shown = tail(scenario.machine.home, binding, 99)
    assert NOTICE in shown and "tool: relayd-inbox" in shown and "help me" not in shown
    clear(scenario)
    waits_out_a_limit(scenario)
    scenario.quit()

    where = {"env": scenario.machine.env, "cwd": desk.project}
    subprocess.run(["copilot"], input=b"a script's question", check=True, timeout=90, **where)
    assert model.said("a script's question") and model.said("A headless run")

    scenario.start(f"--resume={binding.conversation}")
    scenario.is_woken()
    assert desk.binding("copilot").conversation == binding.conversation


def test_it_is_woken_through_the_extension_if_its_user_chose_that(fleet, desk_at):
    scenario = Scenario(fleet, desk_at, CopilotExtensionProfile())
    model = scenario.model
    scenario.set_up()
    scenario.start()
    scenario.keeps_a_draft()
    scenario.keeps_a_dialog()
    clear(scenario)
    scenario.is_woken()
    scenario.quit()

    slots = ("--resume", "--model", "mock-large", "--prompt", "carry on --yolo")
    scenario.machine.as_person("spawn", "copilot", "--name", "copilot", *slots)
    eventually(lambda: model.said("carry on --yolo"), "its prompt", 60)
    last = model.requests[-1]
    assert NOTICE in str(last.turns) and last.body["model"] == "mock-large"
    scenario.is_woken()
    scenario.remove()
    settings = scenario.machine.folder / ".copilot/settings.json"
    assert not (settings.exists() and json.loads(settings.read_text()).get("experimental"))
