"""Whoever added a task, or spawned its worker, is told what becomes of it."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from relayd.mail import inbox
from relayd.mail.messages import history
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.store import projections
from relayd.tasks import claims, updates
from relayd.tasks.model import Handover
from relayd.tasks.updates import Edit
from relayd.teams.directory import find_team
from tests.support.control import Site, reaches
from tests.support.processes import eventually
from tests.support.tmux import FAKE_AGENT
from tests.tasks.nodes import Nodes


def told(node):
    """Each of relayd's messages to leads, as its recipient and its news."""
    mail = [each for each in history(find_team(node, "shop"), 0) if "You are told" in each.body]
    return [(*each.to, each.subject.split(" ", 3)[3].partition(":")[0]) for each in mail]


@pytest.mark.quick
def test_each_move_is_told_once_and_never_to_its_maker(fleet):
    with Nodes(fleet, "lead", "worker", "other") as nodes:
        lead, worker, other = nodes
        task, own = (updates.add(lead, Edit(title=title)).id for title in ("Parse", "Own"))
        claims.move(lead, own, "done")
        nodes.sync()
        claims.claim(worker, task)
        claims.move(worker, task, "block", "no password")
        claims.hand_over(worker, task, Handover(state="half", next_action="quote"))
        nodes.carry(worker.node, other.node)  # the lead is away for all of this
        claims.claim(other, task)
        claims.move(other, task, "done", "all green")
        nodes.sync()
        for each in nodes:
            projections.rebuild(each.node)
        nodes.sync()
        news = ["is blocked", "was handed over", "is done"]
        assert told(lead.node) == [("lead", each) for each in news]
        bodies = "".join(each.body for each in history(lead.team, 0))
        assert all(words in bodies for words in ("no password", "Next: quote", "all green"))


@pytest.mark.long
def test_leads_and_askers_hear_of_a_worker_that_rests_and_dies(fleet):
    laptop, server = fleet.line(laptop="lead", server="boss")
    folder = server.folder / "agent"
    folder.mkdir()
    switches = folder / "switches"
    switches.write_text('{"version": 1}')
    argv = [sys.executable, str(shutil.copy(FAKE_AGENT, folder / "claude")), str(folder)]
    Path(server.home.config).write_text(
        f'[agent.fake]\nargv = {argv}\n[tasks]\nidle_after = "1s"\nwaiting_after = "1s"\n'
    )
    server.run("team", "create", "shop", "--project", folder)
    Site(server).rule("allow", "*")
    task = laptop.json("task", "add", "Parse", "--as", "lead")["id"]
    reaches(laptop, server)
    pid = server.json("spawn", "fake", "--name", "bob", "--task", task, "--as", "boss")["pid"]

    def hears(*news):
        wanted = sorted((seat, each) for each in news for seat in ("lead", "boss"))
        with laptop.open() as node:
            eventually(lambda: sorted(told(node)) == wanted, f"the leads to hear {news}")

    def said(words):
        return [each for each in laptop.bodies() if words in each]

    hears("has an idle worker")
    server.run("down")
    server.run("up")
    first = laptop.send("lead", "bob", "Which port?", "--expect-reply")
    fleet.settle([laptop, server])
    with server.open() as node:
        mark_read(node, first)
    eventually(lambda: said(f"bob went idle without replying to {first[:12]}"), "the asker to hear")
    second = laptop.send("lead", "bob", "Which host?", "--expect-reply")
    (folder / "new").write_text('{"version": 2, "dialog": true}')
    os.replace(folder / "new", switches)
    hears("has an idle worker", "waits on a person")
    os.kill(pid, signal.SIGKILL)
    hears("has an idle worker", "waits on a person", "was abandoned")
    assert len(said("killed by signal 9")) == 2
    eventually(lambda: said(f"bob ended without replying to {second[:12]}"), "the asker to hear")
    assert len(said("without replying")) == 2


def mark_read(node, message):
    seats = Seats(find_team(node, "shop"))
    inbox.mark_read(Actor(seats, seats.find("bob")), [message])


def test_a_scripts_task_is_told_to_the_person_with_its_files_and_subject(solo):
    solo.as_person("inbox")
    task = solo.json("task", "add", "Nightly")["id"]
    (solo.folder / "run.log").write_text("red")
    solo.run("task", "claim", task, "--as", "bob")
    handover = ("task", "handover", task, "--state", "Red", "--next", "Fix", "--as", "bob")
    solo.run(*handover, "--attach", "run.log")
    (body,) = solo.bodies()
    assert "\nAttached: run.log\n" in body and "Upgrade" not in body
    assert "was handed over: Nightly" in solo.as_person("attention").out
