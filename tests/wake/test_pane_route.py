"""The pane route against a real tmux and a scripted agent."""

from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from relayd import terminals
from relayd.terminals import PaneError
from relayd.wake.routes import pane
from tests.support.processes import eventually
from tests.support.tmux import Tmux

NOTICE = '[relayd 7f3a] bob wrote "; touch marker"; 1 unread: run `relayd inbox`;'
route = pane.PaneRoute()


@pytest.fixture
def tmux(fleet):
    with Tmux(fleet.machine("solo", init=False)) as server:
        server.machine.home.create()
        yield server


@pytest.fixture
def home(tmux):
    return tmux.machine.home


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(pane, "SCREEN_TIMEOUT_S", 1.0)


@pytest.mark.parametrize("switches", [{}, {"placeholder": True}, {"chip": True}, {"turn": 9}])
def test_an_idle_agent_takes_a_notice(tmux, home, switches):
    agent = tmux.agent(**switches)
    binding = agent.binding(harness=None)
    probe = route.probe(home, binding)
    assert probe.evidence == f"tmux {agent.pane} shows an idle Claude Code"
    assert (probe.usable, probe.hold, probe.presence, probe.harness) == (
        True,
        False,
        "idle",
        "claude",
    )
    assert not route.was_taken(home, binding, "7f3a")
    assert route.deliver(home, binding, NOTICE).outcome == "taken"
    assert agent.received == f"\x1b[200~{NOTICE}\x1b[201~\r".encode()
    assert route.was_taken(home, binding, "7f3a")
    assert tmux("list-buffers") == ""


def test_an_enter_taken_as_a_newline_is_submitted_once(tmux, home):
    agent = tmux.agent(fast_enter=0.5)
    assert route.deliver(home, agent.binding(), NOTICE).outcome == "taken"
    assert agent.submitted == [NOTICE]


@pytest.mark.parametrize("chip", [False, True])
def test_a_line_that_stays_in_the_composer_is_reported(tmux, home, impatient, chip):
    agent = tmux.agent(ignore_enter=True, chip=chip)
    binding = agent.binding()
    assert route.deliver(home, binding, NOTICE).outcome == "sent"
    probe = route.probe(home, binding)
    assert "not submitted" in probe.evidence and probe.fix and not probe.usable
    assert not route.was_taken(home, binding, "7f3a")
    assert route.deliver(home, binding, NOTICE).outcome == "held"
    assert agent.received.count(b"\r") == 1

    agent.set(ignore_enter=False)
    tmux.type(agent.pane, "", "Enter")
    eventually(lambda: route.was_taken(home, binding, "7f3a"))
    assert agent.submitted == [NOTICE] and route.probe(home, binding).usable


def test_a_line_that_vanishes_is_not_taken(tmux, home, impatient):
    agent = tmux.agent(swallow=True)
    assert route.deliver(home, agent.binding(), NOTICE).outcome == "sent"
    assert not route.was_taken(home, agent.binding(), "7f3a")


def test_a_draft_survives(tmux, home):
    agent = tmux.agent()
    tmux.type(agent.pane, "half typed")
    tmux.wait_for(agent.pane, "half typed")
    probe = route.probe(home, agent.binding())
    assert probe.usable and probe.hold and not probe.fix
    assert route.deliver(home, agent.binding(), NOTICE).outcome == "held"
    assert agent.received == b"half typed"


@pytest.mark.parametrize(
    ("switch", "presence"), [("dialog", "waiting"), ("busy", "thinking"), ("garbled", None)]
)
def test_no_byte_is_written_to_a_wrong_screen(tmux, home, switch, presence):
    agent = tmux.agent(**{switch: True})
    probe, known = route.probe(home, agent.binding()), presence is not None
    assert (probe.usable, probe.hold, not probe.fix, probe.presence) == (*[known] * 3, presence)
    assert route.deliver(home, agent.binding(), NOTICE).outcome == "held"
    assert agent.received == b""


def test_a_dialog_that_opens_after_the_paste_gets_no_enter(tmux, home, impatient):
    agent = tmux.agent(dialog_on_paste=True)
    assert route.deliver(home, agent.binding(), NOTICE).outcome == "sent"
    assert b"\r" not in agent.received


@pytest.mark.parametrize("key", ["C-c", "C-z"])
def test_a_shell_under_the_old_composer_is_not_typed_into(tmux, home, key):
    agent = tmux.agent(in_shell=True)
    binding = agent.binding()
    tmux.type(agent.pane, "", key)
    eventually(lambda: tmux.show(agent.pane, "pane_current_command") == "bash")
    assert route.probe(home, binding).fix
    assert route.deliver(home, binding, NOTICE).outcome in ("held", "failed")
    with pytest.raises(PaneError):
        terminals.press(home, binding, "Enter")
    assert "marker" not in tmux.screen(agent.pane)


def test_after_a_restart_the_same_pane_id_is_refused(tmux, home):
    old = tmux.agent().binding()
    tmux.kill()
    assert route.probe(home, old).fix
    new = tmux.agent()
    assert new.pane == old.pane.id
    for binding in (old, new.binding(pane=old.pane)):
        assert "restarted" in route.probe(home, binding).evidence
        assert route.deliver(home, binding, NOTICE).outcome == "failed"
        for act in (terminals.capture, lambda *a: terminals.press(*a, "C-c")):
            with pytest.raises(PaneError, match="restarted"):
                act(home, binding)
    with pytest.raises(PaneError):  # as if it restarted between the look and the write
        terminals.locate(home, new.binding()).terminal.paste(old.pane, "late")
    assert new.received == b"" and tmux("list-buffers") == ""


def test_a_moved_pane_is_found_again_and_never_another(tmux, home):
    agent, other = tmux.agent(), tmux.agent()
    binding = agent.binding()
    tmux("swap-pane", "-s", agent.pane, "-t", other.pane)
    assert route.deliver(home, binding, NOTICE).outcome == "taken"
    stale = agent.binding(pane=msgspec.structs.replace(binding.pane, id=other.pane))
    assert route.deliver(home, stale, "[relayd 2] again").outcome == "taken"
    assert (agent.submitted, other.received) == ([NOTICE, "[relayd 2] again"], b"")


def test_a_named_pane_must_hold_the_process(tmux, home):
    agent, other = tmux.agent(), tmux.agent()
    binding = agent.binding()
    assert terminals.named_pane(home, binding.agent, "tmux", None, agent.pane) == binding.pane
    for wrong in (other.pane, "%99", f"{agent.pane};"):
        with pytest.raises(PaneError):
            terminals.named_pane(home, binding.agent, "tmux", tmux.socket, wrong)


def test_copy_mode_holds(tmux, home):
    agent = tmux.agent()
    tmux("copy-mode", "-t", agent.pane)
    probe = route.probe(home, agent.binding())
    assert probe.hold and "copy mode" in probe.evidence
    assert route.deliver(home, agent.binding(), NOTICE).outcome == "held"
    at = terminals.locate(home, agent.binding())
    with pytest.raises(PaneError, match="copy mode"):
        at.terminal.press(at.pane, ["Enter"])
    assert agent.received == b"" and tmux.show(agent.pane, "pane_in_mode") == "1"


def test_synchronized_panes_get_nothing(tmux, home):
    agent, other = tmux.agent(), tmux.agent(dialog=True)
    tmux("join-pane", "-s", other.pane, "-t", agent.pane)
    tmux("set-option", "-w", "-t", agent.pane, "synchronize-panes", "on")
    eventually(lambda: not route.probe(home, agent.binding()).hold)
    assert route.deliver(home, agent.binding(), NOTICE).outcome == "taken"
    tmux.type(agent.pane, "x")
    assert eventually(lambda: other.received) == b"x"


def test_long_texts_arrive_whole_and_do_not_interleave(tmux, home):
    agent = tmux.agent()
    binding = agent.binding()
    texts = [f"[relayd {n}]" + f"\n{n}: $(date) 日本語 #{{pid}} ;" * 150 for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda text: route.deliver(home, binding, text).outcome, texts))
    assert outcomes == ["taken"] * 4 and sorted(agent.submitted) == texts


def test_a_text_stays_text(tmux, home):
    agent = tmux.agent()
    for refused in ("!rm x", " /clear", "", "x" * (pane.MAX_BYTES + 1)):
        assert route.deliver(home, agent.binding(), refused).outcome == "failed"
    assert route.deliver(home, agent.binding(), "a\x1b[201~\rb\x03").outcome == "taken"
    assert agent.submitted == ["a\ufffd[201~\ufffdb\ufffd"]


def test_a_peek_is_one_call_and_needs_no_path(tmux, home, monkeypatch):
    agent = tmux.agent()
    binding, calls, run = agent.binding(), [], terminals.tmux.run
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setattr(terminals.base, "_USUAL_FOLDERS", ())
    monkeypatch.setattr(terminals.tmux, "run", lambda *how: calls.append(how) or run(*how))
    screen = terminals.capture(home, binding, 100)
    assert "? for shortcuts" in screen.text and screen.title == "fake 1" and len(calls) == 1
    at = terminals.locate(home, binding)
    assert at.terminal.is_gone(at.pane) is False
