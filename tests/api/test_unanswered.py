"""An `ask` learns that no reply is coming, and still gets one that does."""

import asyncio

import pytest

from tests.api.test_mcp import agent, first_id
from tests.support.processes import eventually
from tests.tasks.test_commands import seated


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_an_ask_returns_when_its_recipient_ends(solo):
    solo.run("up")
    bob = seated(solo, "bob")
    eventually(lambda: solo.seats()["bob"]["presence"], "bob's presence")
    async with agent(solo, "alice") as alice:
        asking = asyncio.create_task(alice("ask", to="bob", body="Which port?"))
        await asyncio.to_thread(eventually, solo.bodies, "the question")
        bob.exit()
        said = await asking
        assert "bob ended without replying" in said
        question = first_id(said)
        assert "No reply came" in await alice("wait", reply_to=question, timeout=0)
        solo.send("bob", "alice", "8080", "--reply-to", question)
        assert "> 8080" in await alice("wait", reply_to=question)
