import re

import pytest

from relayd_api.client import Client, Handover, SigningKey
from relayd_api.mcp.page_size import PAGE_BYTES
from relayd_api.routes import tasks
from relayd_auth.errors import BadInput, NotFound, Refused
from tests.api.test_mcp import agent, first_id
from tests.support.processes import free_address
from tests.support.spec import held_to_spec, operations_of
from tests.tasks.test_commands import repository
from tests.tasks.test_fetch import send


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_every_task_route(solo):
    key, address = SigningKey.generate(), free_address()
    solo.run("key", "grant", key.public.hex(), "--seat", "alice")
    solo.run("up", "--http", address)
    with Client(url=f"http://{address}", key=key) as client:
        succeeded, alice = held_to_spec(client), client.team("shop").tasks
        task = alice.add("job", scope=["src"]).id
        assert alice.edit(task, priority=0).priority == 0
        with pytest.raises(BadInput, match="nothing to change"):
            alice.edit(task)
        with pytest.raises(Refused):
            client.team("shop", "bob").tasks.claim(task)
        assert alice.next(confirm=True).owner == "alice"
        with pytest.raises(NotFound):
            alice.next()
        alice.note(task, "going well")
        alice.hand_over(task, Handover(state="half", next_action="rest"))
        assert alice.claim(task[:8]).handover.handover.next_action == "rest"
        alice.move(task, "done")
        assert [each.id for each in alice.find("done")] == [alice.show(task).id]
        assert alice.find(skip=1) == []
        with pytest.raises(Refused):  # It writes in a folder of the owner's.
            alice.fetch(task, solo.folder)
    commit = repository(solo.folder)
    send(solo, task, solo.folder)
    with Client(solo.home) as owner:
        fetched = held_to_spec(owner)
        assert owner.team("shop").tasks.fetch(task, solo.folder).commit == commit
    assert succeeded | fetched == operations_of(tasks)


@pytest.mark.anyio
async def test_the_task_tools(solo):
    commit = repository(solo.folder)
    async with agent(solo, "alice") as alice:
        task = first_id(await alice("task_add", title="job", description="語" * 20_000))
        assert re.search("peers' words.*\n.* is ready, P2 > job", await alice("task_list"))
        pages = [await alice("task_next")]
        while more := re.search(r"skip=(\d+)\.$", pages[-1]):
            pages.append(await alice("task_show", id=task, skip=more[1]))
        assert "".join(pages).count("語") == 20_000
        assert all(len(page.encode()) < PAGE_BYTES + 100 and "peers'" in page for page in pages)
        await alice("task_note", id=task, text="going well")
        await alice("task_handover", id=task, state="half", next_action="rest", files=["a.py"])
        assert f"> fix at {commit}" in await alice("task_claim", id=task)
        await alice("task_update", id=task, move="reopen", priority=4, fails=True)
        assert "is blocked, P2" in await alice("task_update", id=task, move="block", note="why")
        assert "is done, P0" in await alice("task_update", id=task, move="done", priority=0)
