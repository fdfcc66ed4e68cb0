import asyncio

import pytest

from relayd.access import grants
from relayd.access.membership import create_team
from relayd.seats.caller import Caller, user_name
from relayd_api.client import Client, SigningKey
from relayd_auth.errors import BadInput, NotFound
from tests.api.test_mcp import agent
from tests.support.processes import free_address
from tests.support.spec import held_to_spec


@pytest.fixture
def secret(desk):
    create_team(desk.node, "lab")
    desk.send("hello kumquat")
    desk.send("a kumquat\nfor her", to="alice")
    return desk.send("secret kumquat", team="lab").hex()


def test_the_command(solo, secret):
    def snippets(*arguments):
        return [hit["snippet"] for hit in solo.json("search", *arguments)]

    assert snippets("kumquat", "--limit", "2") == ["secret kumquat", "a kumquat for her"]
    assert snippets("-hello kumquat", "--team", "shop") == ["a kumquat for her"]
    assert snippets("-her", "-hello") == ["secret kumquat"]
    assert snippets("is:unread", "--as", "bob", "--team", "shop") == ["hello kumquat"]
    assert len(snippets("is:unread")) == 3
    assert "\n  > secret kumquat\n" in solo.run("search", "secret").out
    assert "No message matches" in solo.run("search", "--force").err
    assert "ambiguous" in solo.run("search", "after:1/9/2026", code=2).err
    assert "Usage" in solo.run("search", "-h").out


def test_a_granted_key_searches_only_its_team(solo, desk, secret):
    address, key = free_address(), SigningKey.generate()
    grants.grant(desk.node, Caller(team="shop"), key.public.hex(), "bob")
    solo.run("up", "--http", address)
    with Client(solo.home) as owner, Client(url=f"http://{address}", key=key) as bot:
        held_to_spec(owner)
        assert len(owner.search("kumquat")) == 3
        assert [hit.id for hit in owner.search("kumquat", "lab")] == [secret]
        assert [hit.team for hit in bot.search("kumquat")] == ["shop", "shop"]
        assert [hit.body for hit in bot.search("is:unread")] == ["hello kumquat"]
        assert bot.search(f"id:{secret}") == bot.search(f"thread:{secret}") == []
        with pytest.raises(NotFound):
            bot.search("kumquat", "lab")
        with pytest.raises(BadInput, match="There is no team"):
            bot.search("team:lab")


def test_the_tool(solo, desk):
    desk.send("first kumquat")
    desk.send("second kumquat")

    async def converse():
        async with agent(solo, "bob") as bob:
            found = await bob("search", query="kumquat is:unread", limit=1)
            assert "> second kumquat" in found and "first k" not in found and "Older" in found
            assert await bob("search", query="plum") == "No message matches."
            assert "ambiguous" in await bob("search", query="after:1/2/2026", fails=True)
            assert "second kumquat" in await bob("inbox")

    asyncio.run(converse())


@pytest.mark.quick
def test_me_is_the_callers_seat_or_else_the_person(solo, desk):
    desk.send("for bob")
    desk.send("for the person", to=f"{user_name()}@")
    assert desk.find("to:ME") == desk.find("to:me is:unread") == ["for the person"]
    assert desk.find("-to:me") == ["for bob"]
    assert [hit["body"] for hit in solo.json("search", "to:me", "--as", "bob")] == ["for bob"]
    assert solo.json("search", "from:me", "--as", "bob") == []


@pytest.mark.quick
def test_paging_on_and_the_zone_of_dates(desk):
    noon_utc = 1_700_049_600_000  # on 2023-11-15, when the 16th has begun in Auckland
    ids = [desk.send(f"note {n}", at_ms=noon_utc).hex() for n in range(4)]
    assert desk.find("note", older_than=ids[2]) == ["note 1", "note 0"]
    assert desk.find("note -2", older_than=ids[2]) == ["note 1", "note 0"]
    assert len(desk.find("after:2023-11-16", timezone="Pacific/Auckland")) == 4
    assert desk.find("after:2023-11-16", timezone="UTC") == []
    with pytest.raises(BadInput, match="no time zone"):
        desk.find("after:today", timezone="../Mars")
