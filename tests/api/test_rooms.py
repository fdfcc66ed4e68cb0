from pathlib import Path

import pytest

from relayd.harness_api.installation import MAIL_TOOLS
from relayd_api.client import Client, SigningKey
from relayd_api.routes import rooms
from relayd_auth import errors
from tests.api.test_mcp import agent
from tests.support.processes import free_address
from tests.support.spec import held_to_spec, operations_of


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_every_room_route(solo):
    solo.run("team", "create", "other")
    solo.run("up", "--http", address := free_address())
    client = Client(solo.home)
    used, shop = held_to_spec(client), client.team("shop", "alice")
    alice = shop.create_room("plan")
    bob = client.room(alice.id[:8], "bob")
    assert bob.join("all").members[0].wake == "all"
    with bob.events() as arriving:
        shop.send("bob", "direct")
        first, second = alice.post("one"), alice.post("two")
        assert next(arriving)[1].id == first.id and first.to == ["bob"]
    assert [post.body for post in bob.history(before=second.id)] == ["one"]
    assert [[post.body for post in bob.read(1)] for _ in range(3)] == [["one"], ["two"], []]
    assert alice.pin("bob").members[0].pinned
    assert [member.seat for member in bob.leave().members] == ["alice"]
    assert [room.name for room in shop.rooms()] == ["plan"]
    assert "> two" in Path(alice.file(anew=True)).read_text()
    assert used >= operations_of(rooms)

    hidden = client.team("other").create_room("hidden")
    key = SigningKey.generate()
    solo.run("key", "grant", key.public.hex(), "--seat", "bob", "--team", "shop")
    granted = Client(url=f"http://{address}", key=key)
    assert granted.room("plan").post("@alice hi").to == ["alice"]
    with pytest.raises(errors.NotFound):
        granted.room(hidden.id)
    with pytest.raises(errors.Refused):
        granted.room("plan").file()


@pytest.mark.anyio
async def test_the_room_tools(solo):
    assert {f"room_{each}" for each in ("list", "join", "read", "post", "leave")} < set(MAIL_TOOLS)
    room = solo.run("room", "create", "plan").out.strip()
    async with agent(solo, "alice") as alice, agent(solo, "bob") as bob:
        await bob("room_join", room=room, wake="all")
        assert "bob (wakes for all)" in await alice("room_list")
        assert "attention of bob" in await alice("room_post", room="plan", body="x" * 30_000)
        await alice("room_post", room="plan", body="short")
        assert "1 post remaining" in await bob("room_read", room=room)
        assert "> short" in (rest := await bob("room_read", room=room)) and "xxx" not in rest
        assert await bob("room_read", room=room) == "No new post."
        assert len(solo.json("inbox", "--list", "--seat", "bob")) == 1  # the unfinished one
        await bob("room_leave", room=room)
        assert "nobody" in await alice("room_post", room=room, body="gone?")
        assert "room_list" in await bob("room_read", room="zzzzzz", fails=True)
