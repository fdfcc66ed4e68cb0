"""An `ask` learns that no reply is coming, and still gets one that does."""

import asyncio

import pytest

from tests.api.test_mcp import agent, first_id
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.tasks.test_commands import seated


@pytest.fixture
def anyio_backend():
    return "asyncio"


def meet_a_limit(agent):
    agent.hook("StopFailure", error="rate_limit", last_assistant_message="Resets at 5pm")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("stop", "words"), [(Puppet.exit, "ended"), (meet_a_limit, "met a usage limit")]
)
async def test_an_ask_returns_when_its_recipient_stops(solo, stop, words):
    solo.run("up")
    bob = seated(solo, "bob")
    eventually(lambda: solo.seats()["bob"]["presence"], "bob's presence")
    async with agent(solo, "alice") as alice:
        asking = asyncio.create_task(alice("ask", to="bob", body="Which port?"))
        await asyncio.to_thread(eventually, solo.bodies, "the question")
        stop(bob)
        said = await asking
        assert f"bob {words} without replying" in said
        question = first_id(said)
        assert "No reply came" in await alice("wait", reply_to=question, timeout=0)
        if stop is meet_a_limit:
            bob.exit()
        solo.send("bob", "alice", "8080", "--reply-to", question)
        assert "> 8080" in await alice("wait", reply_to=question)
