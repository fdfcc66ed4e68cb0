"""The pane field cases, through a real daemon and a real tmux."""

import json
import os
from contextlib import suppress

import msgspec
import psutil
import pytest

from relayd.daemon.record import running_daemon
from relayd.seats.occupancy import agent_by_pid, claim
from relayd.teams.directory import find_team
from relayd.wake import notices
from tests.support.processes import eventually
from tests.support.tmux import Tmux

pytestmark = pytest.mark.long

any_program = pytest.mark.parametrize("program", ["claude", "mystery"])


@pytest.fixture
def tmux(solo):
    solo.run("up")
    with Tmux(solo) as server:
        yield server


def seat(agent, *options):
    where = ("--pid", str(agent.pid), "--tmux-socket", agent.tmux.socket, "--pane", agent.pane)
    agent.tmux.machine.run("seat", "claim", "bob", *where, *options)
    return agent


def bob_shows(machine, words, state="here"):
    def shown():
        bob = machine.seats()["bob"]
        return words in bob["reason"] and bob["state"] == state and bob

    return eventually(shown, f"bob to be {state}, with {words!r}")


def noticed(machine, message):
    eventually(lambda: machine.receipts(message) == {"bob": "noticed"}, "the receipt")


def pending(machine):
    with machine.open() as node:
        packed = node.db.column("SELECT notice FROM notices")
    return [msgspec.msgpack.decode(each, type=notices.Notice) for each in packed]


@any_program
def test_an_enter_taken_as_a_newline_submits_once(solo, tmux, program):
    agent = seat(tmux.agent(program, fast_enter=0.5, placeholder=True))
    noticed(solo, solo.send("alice", "bob", "hello"))
    (line,) = agent.submitted
    assert '"hello" (1 unread)' in line
    bob = bob_shows(solo, "idle Claude Code")
    assert (bob["harness"], bob["route"], bob["presence"]) == ("claude", "pane", "idle")


@pytest.mark.parametrize(("program", "chip"), [("claude", True), ("mystery", False)])
def test_a_line_that_is_not_submitted_is_not_noticed(solo, tmux, program, chip):
    agent = seat(tmux.agent(program, ignore_enter=True, chip=chip))
    sent = solo.send("alice", "bob", "hello")
    assert "Press Enter" in bob_shows(solo, "not submitted", "broken")["fix"]
    assert solo.receipts(sent) == {"bob": "replicated"}
    agent.set(ignore_enter=False)
    tmux.type(agent.pane, "", "Enter")
    noticed(solo, sent)
    bob_shows(solo, "idle")
    assert len(agent.submitted) == 1


@any_program
def test_mail_waits_behind_a_dialog_and_a_draft(solo, tmux, program):
    agent = seat(tmux.agent(program, dialog=True))
    sent = solo.send("alice", "bob", "hello")
    assert bob_shows(solo, "at a dialog")["presence"] == "waiting"
    tmux.type(agent.pane, "half typed")
    agent.set(dialog=False)
    bob_shows(solo, "half-typed")
    assert agent.received == b"half typed" and solo.receipts(sent) == {"bob": "replicated"}
    tmux.type(agent.pane, "", "C-u")
    noticed(solo, sent)
    assert len(agent.submitted) == 1 and "half" not in agent.submitted[0]


def test_an_unknown_program_with_an_unknown_screen_is_here_with_no_route(solo, tmux):
    agent = seat(tmux.agent("mystery"))
    bob_shows(solo, "idle")
    agent.set(garbled=True)
    bob = bob_shows(solo, "describe it under [harness.NAME.screen]")
    assert (bob["route"], bob["fix"]) == ("none", None)
    sent = solo.send("alice", "bob", "hello")
    assert "not recognised" in solo.as_person("poke", "bob", "hello", code=4).err
    solo.run("down")  # a command's own look has no grace
    bob_shows(solo, "not recognised")
    assert agent.received == b""
    agent.set(garbled=False)
    solo.run("up")
    noticed(solo, sent)


def test_a_harness_with_an_unknown_screen_is_broken_only_after_a_grace(solo, tmux):
    agent = seat(tmux.agent("claude"))
    bob_shows(solo, "idle")
    agent.set(garbled=True)
    sent = solo.send("alice", "bob", "hello")
    bob_shows(solo, "not recognised")
    assert ".screen]" in bob_shows(solo, "not recognised", "broken")["fix"]
    assert agent.received == b""
    agent.set(garbled=False)
    noticed(solo, sent)


@any_program
def test_nothing_is_typed_into_the_shell_that_an_agent_leaves(solo, tmux, program):
    agent = seat(tmux.agent(program, in_shell=True))
    tmux.type(agent.pane, "", "C-c")
    eventually(lambda: tmux.show(agent.pane, "pane_current_command") == "bash")
    sent = solo.send("alice", "bob", "hello", "--subject", "; touch marker")
    bob_shows(solo, "no agent", "offline")
    assert "[relayd" not in tmux.screen(agent.pane) and not (solo.folder / "marker").exists()
    assert solo.receipts(sent) == {"bob": "replicated"}


def test_a_pane_id_that_a_new_tmux_reuses_gets_nothing(solo, tmux):
    """The agent outlives its terminal, so only the pane is stale."""
    pane = tmux.open("sh", "-c", "trap '' HUP; exec sleep 120")
    old = psutil.Process(int(tmux.show(pane, "pane_pid")))
    try:
        eventually(lambda: old.name() == "sleep")
        where = ("--pid", str(old.pid), "--tmux-socket", tmux.socket, "--pane", pane)
        solo.run("seat", "claim", "bob", *where)
        tmux.kill()
        new = tmux.agent()
        assert new.pane == pane
        sent = solo.send("alice", "bob", "hello")
        bob_shows(solo, "restarted", "broken")
        for action in (("peek", "bob"), ("poke", "bob", "hello")):
            assert "restarted" in solo.as_person(*action, code=4).err
        assert new.received == b"" and solo.receipts(sent) == {"bob": "replicated"}
    finally:
        old.kill()


def test_a_moved_pane_is_still_the_one_that_is_woken(solo, tmux):
    agent, other = seat(tmux.agent("mystery")), tmux.agent()
    tmux("swap-pane", "-s", agent.pane, "-t", other.pane)
    noticed(solo, solo.send("alice", "bob", "hello"))
    assert (len(agent.submitted), other.received) == (1, b"")


@pytest.mark.parametrize("ending", ["exit", "takeover"])
def test_only_the_new_agent_is_woken_and_the_old_leaves_nothing(solo, tmux, ending):
    old, new = seat(tmux.agent(ignore_enter=True)), tmux.agent("mystery")
    first = solo.send("alice", "bob", "first")
    received = eventually(lambda: old.received.endswith(b"\r") and old.received)
    if ending == "exit":
        old.kill()
    seat(new, *(["--takeover"] if ending == "takeover" else []))
    noticed(solo, solo.send("alice", "bob", "second"))
    noticed(solo, first)
    assert "second" in new.submitted[-1] and old.received == received
    eventually(lambda: not pending(solo), "the old notice to be swept")
    assert os.listdir(solo.home / "panes") == [str(new.pid)]


@any_program
def test_a_flood_makes_one_notice(solo, tmux, program):
    agent = seat(tmux.agent(program, busy=True))
    assert bob_shows(solo, "busy")["presence"] == "thinking"
    five = (json.dumps({"to": "bob", "body": "more"}) + "\n") * 5
    for _ in range(4):
        solo.run("send", "--batch", "-", "--as", "alice", stdin=five)
    assert agent.received == b""
    agent.set(busy=False)
    eventually(lambda: solo.seats()["bob"]["unnoticed"] == 0)
    (line,) = agent.submitted
    assert "(20 unread)" in line


def test_a_remote_subject_is_typed_only_if_its_sender_may_poke(fleet):
    far, near = fleet.line(far="alice", near="bob")
    with Tmux(near) as tmux:
        agent = seat(tmux.agent())

        def is_typed(*rule):
            if rule:
                effect, op, sender, target = rule
                names = ("--op", op, "--team", "shop", "--from", sender, "--target", target)
                near.as_person("policy", "add", effect, *names)
            noticed(far, far.send("alice", "bob", "body", "--subject", "do this"))
            assert "alice@far" in agent.submitted[-1]
            return "do this" in agent.submitted[-1]

        assert not is_typed()
        assert not is_typed("allow", "peek", "alice@far", "bob")
        assert not is_typed("allow", "poke", "carol@far", "bob")
        assert is_typed("allow", "poke", "alice@far", "bob")
        assert not is_typed("ask", "poke", "*@far", "*")


@pytest.mark.parametrize("submitted", ["while down", "after the restart", "after it lapsed"])
def test_a_restart_in_mid_notice_doubles_nothing(solo, tmux, submitted):
    agent = seat(tmux.agent(ignore_enter=True))
    sent = solo.send("alice", "bob", "hello")
    eventually(lambda: agent.received.endswith(b"\r"))
    solo.kill_daemon()
    agent.set(ignore_enter=False)
    if submitted == "after it lapsed":
        old = msgspec.msgpack.encode(msgspec.structs.replace(pending(solo)[0], sent_ms=0))
        with solo.open() as node, node.transaction():
            node.db.run("UPDATE notices SET notice = ?", old)
    if submitted != "while down":
        solo.run("up")
        bob_shows(solo, "not submitted", "broken")
        eventually(lambda: pending(solo)[0].lapsed == (submitted == "after it lapsed"))
    tmux.type(agent.pane, "", "Enter")
    eventually(lambda: agent.submitted)
    solo.run("up")
    noticed(solo, sent)
    noticed(solo, solo.send("alice", "bob", "again"))
    assert ["hello" in line for line in agent.submitted] == [True, False]


def test_forty_seats_add_no_watcher_process(solo, tmux):
    agents = [tmux.agent() for _ in range(40)]
    with solo.open() as node:
        for number, agent in enumerate(agents):
            claim(find_team(node, "shop"), f"seat{number}", agent_by_pid(node, agent.pid))
    solo.send("alice", "@all", "hello")
    eventually(lambda: all(agent.submitted for agent in agents), "every notice", timeout=120)
    assert [len(agent.submitted) for agent in agents] == [1] * 40

    def lasting():
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(solo.folder):
                    found.add(process.pid)
        return found

    expected = {running_daemon(solo.home).pid, int(tmux.show(agents[0].pane, "pid"))}
    eventually(lambda: lasting() == expected | {agent.pid for agent in agents})
