"""The real Gemini CLI is seated, woken through its pane, and spawned."""

import pytest

from bench.context import cost, request_with_tools
from tests.support.model import call
from tests.support.processes import eventually
from tests.support.profiles.gemini import DAILY_LIMIT, GeminiProfile
from tests.support.scenario import Scenario

pytestmark = pytest.mark.long


def waits_out_shell_mode(scenario):
    """The notice names script@far, and Gemini CLI would attach the file `far` for a bare @."""
    agent, model = scenario.agent, scenario.model
    (scenario.desk.project / "far").write_text("private thoughts")
    agent.press("!")
    agent.shows("Type your shell command")
    sent = scenario.mail()
    scenario.desk.await_seat("gemini", unread=1)
    assert "Type your shell command" in agent.screen()
    agent.press("Escape")
    scenario.await_answer(sent)
    scenario.await_idle()
    assert model.said("@far") and not model.said("private thoughts")


def keeps_its_seat_after_clear(scenario):
    first = scenario.desk.binding("gemini").conversation
    scenario.agent.prompt("/clear")
    eventually(lambda: scenario.desk.binding("gemini").conversation != first, "a new conversation")
    scenario.is_woken()


def asks_before_other_tools(scenario):
    scenario.model.on("take a seat", call("claim", name="other"))
    scenario.agent.prompt("take a seat")
    scenario.agent.shows("Allow execution of MCP tool")
    scenario.agent.press("Escape")
    scenario.await_idle()


def keeps_its_mail_from_a_subagent_and_hears_urgent_mail(scenario):
    """The mail comes while the subagent runs, and is told after the agent's own tool call."""
    model, sent = scenario.model, []

    def look(_):
        sent.append(scenario.mail("--urgent"))
        return call("inbox")

    model.on("look for letters", look)
    delegate = call("invoke_agent", agent_name="generalist", prompt="look for letters")
    model.on("get help", delegate)
    scenario.agent.converse("get help")
    eventually(lambda: sent and model.said(f"--- message {sent[0][:6]}", "result"), "a look", 30)
    told = eventually(lambda: model.said("<hook_context>[relayd", "result"), "the notice", 30)
    assert "--- message" not in told[0]
    scenario.await_idle()
    assert "read" not in scenario.machine.receipts(sent[0]).values()
    model.on("now look", call("inbox"))
    scenario.agent.converse("now look")
    scenario.desk.await_seat("gemini", presence="idle", unread=0)


def is_limited(scenario):
    scenario.model.refusal = DAILY_LIMIT
    scenario.agent.prompt("one too many")
    scenario.agent.shows("Keep trying")
    scenario.agent.press("2")
    scenario.desk.await_seat("gemini", presence="limited")
    scenario.model.refusal = None
    scenario.agent.converse("try again")
    scenario.await_idle()


def leaves_a_piped_run_unseated(scenario):
    script = ["bash", "-c", "cd shop; echo from a script | gemini"]
    pane = scenario.desk.tmux.open(*script)
    eventually(lambda: scenario.model.said("from a script"), f"the run in {pane}", 60)
    assert set(scenario.machine.seats()) == {"gemini", "script"}
    assert scenario.desk.binding("gemini") is None


def test_it_pays_little_with_no_seat_and_gets_every_tool_with_one(fleet, desk_at):
    desk = desk_at(fleet.machine("box"), GeminiProfile())
    desk.machine.run("setup", "--apply")
    desk.machine.run("up")
    agent = desk.start("gemini")
    assert 0 < cost(request_with_tools(desk, agent)) <= 1000
    desk.machine.run("team", "create", "shop", "--project", desk.project)
    eventually(lambda: "mcp_relayd_inbox" in request_with_tools(desk, agent).tools, "more", 60)
    assert cost(desk.model.requests[-1]) <= 8000


def test_gemini(fleet, desk_at):
    scenario = Scenario(fleet, desk_at, GeminiProfile())
    scenario.set_up()
    scenario.start()
    scenario.keeps_a_draft()
    scenario.keeps_a_dialog()
    waits_out_shell_mode(scenario)
    asks_before_other_tools(scenario)
    keeps_its_seat_after_clear(scenario)
    keeps_its_mail_from_a_subagent_and_hears_urgent_mail(scenario)
    is_limited(scenario)
    conversation = scenario.desk.binding("gemini").conversation
    scenario.quit()
    leaves_a_piped_run_unseated(scenario)
    options = ("--resume", "--model", "gemini-2.5-pro", "--prompt", "carry on")
    scenario.machine.as_person("spawn", "gemini", "--name", "gemini", *options)
    eventually(lambda: scenario.model.said("carry on"), "the prompt", 60)
    assert scenario.model.said("try again")
    assert scenario.desk.binding("gemini").conversation == conversation
    scenario.is_woken()
    scenario.remove()
