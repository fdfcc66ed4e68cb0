"""The real Pi is set up, seated, woken and spawned."""

import threading

import pytest

from bench.context import cost
from relayd.wake.transcripts import tail
from tests.support.model import call
from tests.support.processes import eventually
from tests.support.profiles.pi import PiProfile
from tests.support.scenario import NOTICE, Scenario, run_scenario

pytestmark = pytest.mark.long


def hears_urgent_mail_within_its_turn(scenario):
    model, arrived = scenario.model, threading.Event()
    model.on("work long", lambda _: arrived.wait() and call("whoami"), call("inbox"))
    scenario.agent.converse("work long")
    scenario.desk.await_seat("pi", presence="thinking")
    scenario.mail("--urgent")
    arrived.set()
    eventually(lambda: model.said("[relayd ", "result"), "a notice beside the tool's result")
    scenario.await_idle()


def waits_out_a_limit(scenario):
    scenario.model.refusal = (429, {"error": {"message": "Your quota is used up"}})
    sent = scenario.mail()
    scenario.desk.await_seat("pi", presence="limited")
    assert "Your quota is used up" in scenario.machine.run("status", code=None).out
    scenario.model.refusal = None
    scenario.model.on("go on", call("inbox"))
    scenario.agent.converse("go on")
    eventually(lambda: scenario.model.said(f"--- message {sent[:6]}", "result"), "it to read")
    scenario.await_idle()


def asks_before_it_controls_another_agent(scenario):
    scenario.model.on("look around", call("peek", seat="pi"))
    scenario.agent.prompt("look around")
    scenario.agent.shows("Allow relayd's")
    scenario.agent.press("Escape")
    eventually(lambda: scenario.model.said("has not allowed", "result"), "the refusal")
    scenario.await_idle()


def keeps_its_seat_and_its_mail_from_helpers(scenario):
    """One is a `pi -p` in its shell, and the other a subagent in its own process."""
    model, before, arrived = scenario.model, scenario.desk.binding("pi"), threading.Event()
    run = call("shell", command="pi -p 'an errand' </dev/null")
    subagent = call("delegate", task="an errand")
    model.on("an errand", call("shell", command="relayd inbox; echo errand done"))
    model.on("ask helpers", lambda _: arrived.wait() and run, subagent)
    scenario.agent.converse("ask helpers")
    sent = scenario.mail()
    arrived.set()
    scenario.await_answer(sent)  # which it could not give if a helper had used up the mail
    scenario.await_idle()
    assert sum("errand done" in request.turns[-1][1] for request in model.requests) == 2
    assert scenario.desk.binding("pi") == before
    assert scenario.machine.seats().keys() == {"pi", "script"}


def keeps_its_seat_in_a_new_conversation_and_a_resumed_one(scenario):
    desk = scenario.desk
    first = desk.binding("pi")
    assert NOTICE in tail(desk.machine.home, first, 200)
    scenario.agent.prompt("/new")
    eventually(lambda: desk.binding("pi").conversation != first.conversation, "a new conversation")
    assert desk.binding("pi").generation == first.generation
    scenario.is_woken()
    scenario.quit()
    scenario.start("--session", first.conversation)
    assert desk.binding("pi").conversation == first.conversation


def test_the_common_scenario_and_its_own_cases(fleet, desk_at):
    def own_cases(scenario):
        assert cost(scenario.model.requests[-1]) <= 8000
        asks_before_it_controls_another_agent(scenario)
        keeps_its_seat_and_its_mail_from_helpers(scenario)
        waits_out_a_limit(scenario)
        hears_urgent_mail_within_its_turn(scenario)
        keeps_its_seat_in_a_new_conversation_and_a_resumed_one(scenario)

    run_scenario(fleet, desk_at, PiProfile(), while_running=own_cases)


def test_spawned_with_a_prompt_and_a_model_then_resumed_and_woken_through_its_pane(fleet, desk_at):
    class ThroughPane(PiProfile):
        route = "pane"

    scenario = Scenario(fleet, desk_at, ThroughPane(), config="[wake]\nnative = false\n")
    model, prompt = scenario.model, "Explain --help and $(id) to @alice"
    scenario.set_up()
    scenario.spawn("--prompt", prompt, "--model", "mock-large")
    eventually(lambda: model.said(prompt), "the prompt")
    assert model.requests[-1].body["model"] == "mock-large"
    scenario.is_woken()
    scenario.machine.as_person("stop", scenario.seat)

    scenario.spawn("--resume", "--prompt", "Carry on")
    eventually(lambda: model.said("Carry on"), "the second prompt")
    assert any(prompt in text for _, text in model.requests[-1].turns)


def test_outside_a_project_it_has_few_tools_until_it_claims_a_seat(desks):
    (desk,) = desks("laptop", profile=PiProfile())
    desk.project = desk.machine.folder
    agent = desk.start("pi")
    agent.converse("hello")
    assert 0 < cost(desk.model.requests[-1]) <= 1000

    desk.model.on("take a seat", call("claim", name="guest"))
    agent.prompt("take a seat")
    agent.shows("Allow relayd's claim")
    agent.press("Enter")
    desk.await_seat("guest", route="pi-extension", presence="idle")

    def has_all_tools():
        agent.converse(f"request {len(desk.model.requests)}.")
        return "mcp__relayd__inbox" in desk.model.requests[-1].tools

    eventually(has_all_tools, "the longer list")
