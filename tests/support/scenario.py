"""Every further harness is put through this one scenario, with the real program."""

import re

import pytest

from tests.support.model import ANSWER, call
from tests.support.processes import eventually

NOTICE = "] Mail from"
DRAFT = "half a thought"


def _reply(results):
    asked = re.search(r"--- message (\w+)", results[0])[1]
    return call("send", to="script", body=f"Answer to {asked}.", reply_to=asked)


class Scenario:
    """The agent works at `desk`, and its mail comes from the seat `script` of the node `far`."""

    def __init__(self, fleet, desk_at, profile, config=""):
        self.profile, self.seat = profile, profile.name
        self.far, self.desk = fleet.machine("far"), desk_at(fleet.machine("near"), profile)
        self.machine, self.model = self.desk.machine, self.desk.model
        self.desk.write(".relayd/config.toml", config)
        self.far.run("team", "create", "shop")
        self.far.run("seat", "add", "script")
        self.machine.join(self.far)
        self.machine.run("team", "create", "shop", "--project", self.desk.project)
        self.model.on(NOTICE, call("inbox"), _reply)

    def _files(self):
        found = (path for path in self.machine.folder.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in found if ".relayd" not in path.parts}

    def set_up(self):
        """Setup is first removed again, before the agent itself has changed any file."""
        before = self._files()
        self.machine.run("setup", "--apply", *self.profile.setup_options)
        self.added = self._files().keys() - before.keys()
        assert self._files() != before
        self.machine.run("setup", "--remove")
        assert self._files() == before
        self.machine.run("setup", "--apply", *self.profile.setup_options)
        self.machine.run("up")

    def start(self, *arguments):
        self.agent = self.desk.start(self.profile.name, *arguments)
        self.await_idle()

    def await_idle(self):
        self.desk.await_seat(self.seat, route=self.profile.route, presence="idle")

    def mail(self, *options):
        """Return once the message has reached the agent's node."""
        eventually(lambda: self.seat in self.far.seats(), "the seat to be known")
        body = f"letter {len(self.far.bodies())}"
        sent = self.far.send("script", self.seat, body, *options)
        eventually(lambda: body in self.machine.bodies(), "the mail to arrive")
        return sent

    def await_answer(self, sent):
        eventually(lambda: self.model.said(f"--- message {sent[:6]}", "result"), "it to read", 90)
        eventually(lambda: f"Answer to {sent[:6]}" in " ".join(self.far.bodies()), "its answer")

    def is_woken(self):
        self.await_answer(self.mail())
        self.await_idle()

    def _await_hold(self):
        """The daemon looks as soon as mail comes, so two seconds of silence are its choice."""
        self.desk.await_seat(self.seat, unread=1)
        asked = len(self.model.requests)
        with pytest.raises(AssertionError):
            eventually(lambda: len(self.model.requests) > asked, timeout=2)

    def keeps_a_draft(self):
        """A native route wakes it around the draft. The pane route waits until that is gone."""
        self.agent.draft(DRAFT)
        sent = self.mail()
        if self.profile.route == "pane":
            self._await_hold()
            assert not self.model.said(NOTICE)
        else:
            self.await_answer(sent)
            self.agent.shows(ANSWER)
            self.await_idle()
        assert DRAFT in self.agent.screen()
        self.profile.clear_draft(self.agent)
        self.await_answer(sent)
        self.await_idle()
        assert len(self.model.said(NOTICE)) == 1 and not self.model.said(DRAFT)

    def keeps_a_dialog(self):
        question = self.profile.open_dialog(self.agent)
        self.agent.shows(question)
        self.desk.await_seat(self.seat, presence="waiting")
        asked = len(self.model.requests)
        sent = self.mail()
        self._await_hold()
        assert question in self.agent.screen() and len(self.model.requests) == asked
        self.profile.close_dialog(self.agent)
        self.await_answer(sent)
        self.await_idle()

    def quit(self):
        self.agent.quit()
        eventually(lambda: self.desk.binding(self.seat) is None, "the binding to end")

    def spawn(self, *options):
        self.seat = "spawned"
        self.machine.as_person("spawn", self.profile.name, "--name", self.seat, *options)
        self.await_idle()

    def remove(self):
        self.machine.as_person("stop", self.seat)
        self.machine.run("setup", "--remove")
        assert not [path for path in self.added if path.exists() and b"relayd" in path.read_bytes()]


def run_scenario(fleet, desk_at, profile, *, while_running=None, spawn_options=()):
    """`while_running` takes the Scenario, and adds a harness's own cases to the first agent."""
    scenario = Scenario(fleet, desk_at, profile)
    scenario.set_up()
    scenario.start()
    scenario.keeps_a_draft()
    scenario.keeps_a_dialog()
    if while_running:
        while_running(scenario)
    scenario.quit()
    scenario.spawn(*spawn_options)
    scenario.is_woken()
    scenario.remove()
    return scenario
