"""herdr, against a stand-in only, and the worked example of docs/panes.md."""

import re
from pathlib import Path

import pytest

from relayd import terminals
from relayd.common.pane import Pane
from relayd.seats.recognition import agents_in
from relayd.system.process_tree import process_chain
from relayd.terminals.herdr import Herdr
from relayd.wake.routes.pane import PaneRoute
from relayd_auth.errors import BadInput
from tests.support.herdr import herdr_stand_in
from tests.support.tmux import Tmux

PAGE = Path(__file__).parents[2] / "docs" / "panes.md"
NOTICE = "[relayd 7f3a] {pane} $(touch marker) 1 unread"
route = PaneRoute()


@pytest.fixture
def tmux(fleet):
    with Tmux(fleet.machine("solo", init=False)) as server:
        server.machine.home.create()
        yield server


def test_the_worked_example(tmux):
    home = tmux.machine.home
    Path(home.config).write_text(re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.S)[1])
    env = {"TMUX_PANE": "", "MUX_PANE": "%0", "MUX_SOCKET": tmux.socket}
    agent = tmux.agent("quill", env=env, prompt=">> ")
    assert agents_in(home, process_chain(agent.pid))[0][0] == "quill"
    binding = agent.binding(harness="quill")
    assert route.probe(home, binding).evidence == "mux %0 shows an idle Quill"
    assert route.deliver(home, binding, NOTICE).outcome == "taken"
    for switch in ("busy", "dialog"):
        agent.set(**{switch: True})
        assert route.deliver(home, binding, NOTICE).outcome == "held"
    assert agent.submitted == [NOTICE]
    at = terminals.locate(home, binding)
    assert at.terminal.is_gone(at.pane) is False


def test_herdr_takes_every_key(tmux):
    pane = tmux.open("sh", "-c", "stty raw; echo ready; exec cat -v")
    tmux.wait_for(pane, "ready")
    with herdr_stand_in(tmux, {"w1:p1": pane}) as socket:
        Herdr().press(Pane("herdr", socket, "w1:p1", ""), terminals.KEYS)
    tmux.wait_for(pane, "^?abc")


def test_a_terminal_that_is_badly_described_or_unknown_is_named(tmux):
    home, binding = tmux.machine.home, tmux.agent().binding()
    with pytest.raises(BadInput, match="no terminal 'orca'"):
        terminals.named_pane(home, binding.agent, "orca", None, "1")
    Path(home.config).write_text('[terminal.orca]\npane_variable = "P"\ntty = "orca tty"\n')
    assert "[terminal]" in route.probe(home, binding).evidence


def test_herdr_stand_in(tmux):
    home, panes = tmux.machine.home, {}
    with herdr_stand_in(tmux, panes) as socket:
        env = {"TMUX_PANE": "", "HERDR_PANE_ID": "w1:p1", "HERDR_SOCKET_PATH": socket}
        agent, other = tmux.agent(env=env, placeholder=True), tmux.agent()
        panes["w1:p1"] = agent.pane
        binding = agent.binding()
        assert route.probe(home, binding).evidence == "herdr w1:p1 shows an idle Claude Code"
        panes |= {"w1:p1": other.pane, "w2:p1": agent.pane}
        assert route.deliver(home, binding, NOTICE).outcome == "taken"
        del panes["w2:p1"]
        assert "does not hold" in route.deliver(home, binding, NOTICE).reason
    assert "does not answer" in route.probe(home, binding).evidence
    with herdr_stand_in(tmux, {"w1:p1": agent.pane}):
        assert "restarted" in route.deliver(home, binding, NOTICE).reason
    assert (agent.submitted, other.received) == ([NOTICE], b"")
