"""The real Hermes is tested in its classic interface, and with --tui."""

import threading

import pytest

from bench.context import cost
from relayd.harnesses.hermes.adapter import HermesAdapter
from tests.support.model import call
from tests.support.processes import eventually
from tests.support.profiles.hermes import HermesProfile, HermesTuiProfile
from tests.support.scenario import NOTICE, Scenario

pytestmark = pytest.mark.long


def asks_before_other_tools(scenario):
    scenario.model.on("take a seat", call("claim", name="other"))
    scenario.agent.prompt("take a seat")
    scenario.agent.shows("Allow once")
    scenario.profile.close_dialog(scenario.agent)
    scenario.await_idle()
    assert scenario.desk.binding("other") is None


def hears_urgent_mail_in_a_turn(scenario):
    has_mail = threading.Event()
    scenario.model.on("work on", lambda _: has_mail.wait(60) and call("whoami"), call("inbox"))
    scenario.agent.converse("work on")
    sent = scenario.mail("--urgent")
    has_mail.set()
    eventually(lambda: scenario.model.said("[relayd ", "result"), "the notice in a tool's result")
    eventually(lambda: scenario.model.said(f"--- message {sent[:6]}", "result"), "it to read")
    scenario.await_idle()


def outlasts_a_limit(scenario):
    scenario.model.refusal = (429, {"error": {"message": "Rate limit reached until noon"}})
    scenario.agent.prompt("one more")
    scenario.desk.await_seat("hermes", presence="limited")
    assert "until noon" in scenario.machine.run("status").out
    scenario.model.refusal = None
    scenario.agent.converse("try again")
    scenario.await_idle()


def keeps_its_seat_in_a_new_session(scenario):
    first = scenario.desk.binding("hermes").conversation
    scenario.agent.prompt("/new")
    eventually(lambda: scenario.desk.binding("hermes").conversation != first, "the new session")
    scenario.is_woken()


def test_the_classic_interface_is_woken_through_the_plugin(fleet, desk_at):
    scenario = Scenario(fleet, desk_at, HermesProfile())
    desk, model = scenario.desk, scenario.model
    scenario.set_up()
    scenario.start()
    scenario.keeps_a_draft()
    scenario.keeps_a_dialog()
    assert 1000 < cost(model.requests[-1]) <= 8000
    asks_before_other_tools(scenario)
    keeps_its_seat_in_a_new_session(scenario)
    hears_urgent_mail_in_a_turn(scenario)
    outlasts_a_limit(scenario)
    turns = HermesAdapter().read_transcript(desk.binding("hermes"))
    assert ("tool", "mcp__relayd__inbox") in turns and ("user", "try again") in turns
    conversation = desk.binding("hermes").conversation
    scenario.quit()

    options = ("--resume", "--model", "mock-large", "--prompt", "/carry on")
    scenario.machine.as_person("spawn", "hermes", "--name", "hermes", *options)
    eventually(lambda: model.said("/carry on"), "the prompt", 60)
    assert model.requests[-1].body["model"] == "mock-large" and model.said(NOTICE)
    assert desk.binding(scenario.seat).conversation == conversation
    scenario.is_woken()
    scenario.remove()
    assert not (scenario.machine.folder / ".hermes/plugins/relayd").exists()


def test_the_tui_is_woken_through_its_pane_and_a_headless_run_takes_no_seat(fleet, desk_at):
    scenario = Scenario(fleet, desk_at, HermesTuiProfile())
    desk = scenario.desk
    scenario.set_up()
    desk.tmux.open("hermes", "--oneshot", "from a script", cwd=desk.project)
    eventually(lambda: scenario.model.said("from a script"), "the headless run", 90)
    assert "hermes" not in scenario.machine.seats()
    scenario.start("--tui")
    scenario.keeps_a_draft()
    scenario.keeps_a_dialog()
