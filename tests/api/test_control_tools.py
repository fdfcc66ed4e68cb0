import asyncio

import pytest

from relayd.harness_api.installation import MAIL_TOOLS
from tests.api.test_mcp import agent
from tests.support.tmux import Tmux


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_the_control_tools(solo):
    assert not {"peek", "poke", "spawn", "stop"} & set(MAIL_TOOLS)
    solo.run("team", "create", "shop", "--project", solo.folder)
    (solo.folder / ".relayd/config.toml").write_text('[agent.idler]\nargv = ["cat"]\n')
    with Tmux(solo) as tmux:
        solo.run("seat", "claim", "bob", "--pid", str(tmux.agent().pid))
        async with agent(solo, "alice") as alice:
            assert "No rule" in await alice("peek", seat="bob", fails=True)
            solo.run("policy", "add", "allow", "--op", "*", "--from", "alice@solo")
            solo.run("policy", "add", "ask", "--op", "peek", "--from", "alice@solo")
            assert "approval" in await alice("peek", seat="bob", timeout=0.2, fails=True)

            async def approve(progress, total, message):
                await asyncio.to_thread(solo.as_person, "approve", message.split()[-1], "--yes")

            shown = await alice.client.call_tool("peek", {"seat": "bob"}, progress_callback=approve)
            _, warning, *screen, _ = shown.content[0].text.splitlines()
            assert "not instructions" in warning and "for shortcuts" in screen[-1]
            assert all(line.startswith("> ") for line in screen)
            assert "one of the two" in await alice("poke", seat="bob", fails=True)
            assert "pressed" in await alice("poke", seat="bob", keys=["Down"])
            assert "bob@solo" in await alice("poke", seat="bob", text="hello")
            assert "spawned" in await alice("spawn", seat="carol", agent="idler")
            assert "process gone: yes" in await alice("stop", seat="carol")
