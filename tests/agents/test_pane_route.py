"""The pane route, called directly, against the real CLIs."""

import pytest

from relayd.seats.bindings import Binding
from relayd.system.process_tree import require_process
from relayd.terminals import find_pane
from relayd.wake.routes.pane import PaneRoute
from tests.support.agents import HARNESSES
from tests.support.processes import eventually

pytestmark = pytest.mark.long
TEXTS = (
    '[relayd a1] bob wrote "; touch marker". 1 unread message: read it with the inbox tool, '
    "or run `relayd inbox`, and acknowledge it when you are done.",
    "[relayd a2] bob says:" + "".join(f"\n> line {n} of a poke, 日本語 $(x)" for n in range(100)),
    "[relayd a3] bob says:\n> two lines, ask @alice",
    "[relayd a4] " + " ".join(f"word{n}" for n in range(95)),
)


@pytest.mark.parametrize("harness", HARNESSES)
def test_texts_are_taken_and_a_draft_is_left_alone(fleet, desk_at, harness):
    desk, route = desk_at(fleet.machine("solo")), PaneRoute()
    agent, home = desk.start(harness), desk.machine.home
    pid = desk.tmux("display-message", "-p", "-t", agent.pane, "#{pane_pid}")
    process = require_process(int(pid)).process
    binding = Binding(team=b"", seat="alice", process=process, pane=find_pane(home, process))

    def is_idle():
        probe = route.probe(home, binding)
        return probe.usable and not probe.hold and probe.harness == harness

    for text in TEXTS:
        eventually(is_idle, "an idle composer")
        handed = route.deliver(home, binding, text)
        if handed.outcome != "taken":  # OpenCode is blank for a while after its first prompt
            assert handed.outcome == "sent", handed
            eventually(
                lambda text=text: route.was_taken(home, binding, text[-30:]), handed, timeout=60
            )
        assert len(eventually(lambda text=text: desk.model.said(text), "the model to get it")) == 1

    eventually(is_idle, "an idle composer")
    agent.draft("half typed")
    assert route.deliver(home, binding, TEXTS[0]).outcome == "held"
    assert "half-typed" in route.probe(home, binding).evidence

    agent.press("C-u")
    eventually(is_idle, "an idle composer")
    agent.press("!")  # shell mode: an empty composer that runs what it is given
    eventually(lambda: not is_idle(), "shell mode to be seen")
    assert route.deliver(home, binding, TEXTS[0]).outcome == "held"
