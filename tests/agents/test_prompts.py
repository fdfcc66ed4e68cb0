"""A person answers the real agents' prompts through relayd, and their own dialogs still work."""

import json
import os
import re
import signal

import pytest

from relayd.harnesses.claude.inbox import open_dialog
from tests.support.model import call
from tests.support.processes import eventually

pytestmark = pytest.mark.long
OPTIONS = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]
QUESTION = {"question": "Which colour?", "header": "Colour", "options": OPTIONS}


class Owner:
    """The owner sits at the agent's machine, and has chosen to answer its prompts."""

    def __init__(self, desk, harness, *arguments):
        self.desk, self.machine, self.model, self.seat = desk, desk.machine, desk.model, harness
        self.machine.run("setup", "--apply", "--answer-prompts")
        self.agent = desk.start(harness, *arguments)
        desk.await_seat(harness, presence="idle")
        self.seen = set()

    def listed(self):
        return self.machine.as_person("approvals", "--json").json()

    def next_prompt(self, *words):
        def new():
            return [each for each in self.listed() if each["id"] not in self.seen]

        (prompt,) = eventually(new, f"a prompt with {words}", 40)
        assert all(word in prompt["text"] for word in words), prompt
        self.seen.add(prompt["id"])
        return prompt["id"]

    def hears(self, words):
        said = self.model.said
        eventually(lambda: said(words, "result") or said(words), f"the model to hear {words}")

    def runs(self):
        path = self.desk.project / "runs"
        return path.read_text().count("x") if path.exists() else 0

    def is_late(self, id):
        eventually(lambda: id not in str(self.listed()), "the prompt to go")
        assert self.machine.as_person("approve", "--yes", id, code=None).code != 0

    def outlasts_restart(self, id):
        self.machine.run("down")
        self.machine.run("up")
        eventually(lambda: id in str(self.listed()), "it to be listed again")

    def play_permissions(self, command, dialog, yes):
        """The same command is asked for three times, and each answer fits only its own."""
        self.model.on("do the work", command, command, command)
        self.agent.prompt("do the work")
        first = self.next_prompt("echo x >> runs")
        self.agent.shows(dialog)
        self.outlasts_restart(first)
        assert self.runs() == 0
        self.machine.as_person("approve", "--yes", first)
        second = self.next_prompt("echo x >> runs")
        self.is_late(first)
        assert self.runs() == 1
        self.agent.shows(dialog)
        self.agent.press_until(yes, lambda: self.runs() == 2)
        third = self.next_prompt("echo x >> runs")
        self.is_late(second)
        self.machine.as_person("deny", third, "--reason", "twice is enough")
        self.hears("twice is enough")
        self.desk.await_seat(self.seat, presence="idle")
        assert self.runs() == 2

    def play_question(self, question):
        self.model.on("ask me", question)
        self.agent.prompt("ask me")
        id = self.next_prompt("Which colour?", "Blue: cold")
        assert self.machine.as_person("approve", "--yes", id, code=None).code != 0
        self.machine.as_person("answer", id, "a dark green")
        self.hears("a dark green")
        self.desk.await_seat(self.seat, presence="idle")

    def play_edit(self, edit):
        def after_a_moment(_):
            self.desk.await_seat(self.seat, presence="thinking")
            self.listed()  # A real model, too, takes longer than relayd needs to subscribe.
            return edit

        self.model.on("edit it", after_a_moment)
        self.agent.prompt("edit it")
        id = self.next_prompt("notes.txt", "a new line")
        self.outlasts_restart(id)
        self.machine.as_person("approve", "--yes", id)
        eventually((self.desk.project / "notes.txt").exists, "the file")
        self.desk.await_seat(self.seat, presence="idle")

    def play_escape(self, command, dialog):
        self.model.on("once more", command)
        self.agent.prompt("once more")
        id = self.next_prompt()
        self.agent.shows(dialog)
        self.agent.press("Escape")
        self.is_late(id)
        assert self.runs() == 2


def test_claude(desks):
    (desk,) = desks("laptop")
    owner, command = Owner(desk, "claude"), call("shell", command="echo x >> runs")
    owner.play_permissions(command, "Do you want to proceed", "Enter")
    owner.play_question(call("AskUserQuestion", questions=[QUESTION | {"multiSelect": False}]))
    owner.play_escape(command, "Do you want to proceed")

    huge = call("Write", file_path=str(desk.project / "huge"), content="a line\n" * 3000)
    desk.model.on("write a lot", huge)
    owner.agent.prompt("write a lot")
    id = owner.next_prompt("a line")
    assert float(open_dialog(desk.binding("claude"))) > 0  # Its record dates each dialog.
    assert "whole" in desk.machine.as_person("approve", "--yes", id, code=None).err
    os.kill(desk.binding("claude").agent.pid, signal.SIGKILL)
    owner.is_late(id)
    assert not (desk.project / "huge").exists()

    planner = desk.start("claude", "--permission-mode", "plan")
    desk.await_seat("claude", presence="idle")

    def write_plan(_):
        told = json.dumps(desk.model.requests[-1].body)
        path = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", told)[0]
        return call("Write", file_path=path, content="Paint the shed.")

    def offer_plan(_):
        is_loaded = "ExitPlanMode" in desk.model.requests[-1].tools
        return (
            call("ExitPlanMode") if is_loaded else call("ToolSearch", query="select:ExitPlanMode")
        )

    desk.model.on("plan it", write_plan, offer_plan)
    planner.prompt("plan it")
    desk.machine.as_person("approve", "--yes", owner.next_prompt("Paint the shed."))
    owner.hears("approved your plan")


def test_codex(desks):
    (desk,) = desks("laptop")
    config = desk.machine.folder / ".codex/config.toml"
    config.write_text(
        f'sandbox_mode = "read-only"\napproval_policy = "on-request"\n{config.read_text()}'
        "[features]\ndefault_mode_request_user_input = true\n"
    )
    owner = Owner(desk, "codex")
    outside = {"sandbox_permissions": "require_escalated", "justification": "It writes."}
    command = call("exec_command", cmd="echo x >> runs", **outside)
    owner.play_permissions(command, "Would you like to run", "y")
    owner.play_question(call("request_user_input", questions=[QUESTION | {"id": "colour"}]))
    patch = "*** Begin Patch\n*** Add File: notes.txt\n+a new line\n*** End Patch"
    owner.play_edit(call("shell", command=f"apply_patch <<'END'\n{patch}\nEND"))
    owner.play_escape(command, "Would you like to run")


def test_opencode(desks):
    (desk,) = desks("laptop")
    (desk.project / "opencode.json").write_text('{"permission": {"bash": "ask", "edit": "ask"}}')
    owner, command = Owner(desk, "opencode"), call("shell", command="echo x >> runs")
    owner.play_permissions(command, "Permission required", "Enter")
    owner.play_question(call("question", questions=[QUESTION]))
    owner.play_edit(call("write", filePath=str(desk.project / "notes.txt"), content="a new line"))
    owner.play_escape(command, "Permission required")
