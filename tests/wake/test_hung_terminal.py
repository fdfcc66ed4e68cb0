"""A terminal that hangs holds up nobody's store."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from relayd.daemon.record import running_daemon
from relayd.hooks import handler
from relayd.seats import bindings
from relayd.seats.caller import Caller
from relayd.seats.occupancy import with_pane
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.support.tmux import Tmux


def test_a_start_hook_asks_a_stopped_tmux_without_the_write_lock(solo):
    solo.run("up")
    daemon = psutil.Process(running_daemon(solo.home).pid)
    with Tmux(solo) as tmux:
        pane = tmux.open()
        server = int(tmux.show(pane, "pid"))
        env = {"RELAYD_SEAT": "bob", "TMUX": f"{tmux.socket},{server},0", "TMUX_PANE": pane}
        agent = Puppet(solo, env=env)
        os.kill(server, signal.SIGSTOP)
        try:
            agent.hook("SessionStart", log=solo.folder / "hook")
            (client,) = eventually(daemon.children, "the daemon to ask tmux")
            with solo.open() as node, node.transaction():
                assert client.is_running()
            eventually(lambda: solo.seats()["bob"]["state"] == "here", "the agent to be seated")
        finally:
            os.kill(server, signal.SIGCONT)


def test_a_pane_that_was_missed_at_the_start_is_found_at_the_next_prompt(solo):
    with Tmux(solo) as tmux, solo.open() as node:
        agent = tmux.agent(env={"RELAYD_SEAT": "bob"})
        caller, given = Caller(pid=agent.pid), handler.HookInput(session_id="one")
        assert not handler.on_hook(node, caller, "claude", "SessionStart", given, None).binding.pane
        seen = with_pane(
            node.home, handler.agent_to_locate(node, caller, "UserPromptSubmit", given)
        )
        handler.on_hook(node, caller, "claude", "UserPromptSubmit", given, seen)
        assert bindings.of_conversation(node, "one").pane.id == agent.pane


@pytest.mark.parametrize(
    "held",
    [
        "with Node.open(home).transaction(): os.system('true')",
        "async def main(): await AsyncStore(lambda: Node.open(home), home.bells).read("
        "lambda _: os.system('true'))\nasyncio.run(main())",
    ],
)
def test_the_guard_of_these_tests_refuses_a_subprocess_inside_the_store(solo, held):
    start = (
        "import asyncio, os; from relayd.common.home import Home\n"
        "from relayd.store.node import Node\n"
        "from relayd_sync.storage.async_store import AsyncStore; home = Home.from_environment()\n"
    )
    assert "inside a store job" in solo.spawn([sys.executable, "-c", start + held]).finish().err
    Path(solo.env["RELAYD_TEST_STALLS"]).unlink()
