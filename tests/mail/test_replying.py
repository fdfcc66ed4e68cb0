"""`reply` finds its own recipients, through every interface."""

import pytest

from relayd_api.client import Client
from tests.api.test_mcp import agent, anyio_backend  # noqa: F401
from tests.support.processes import eventually


@pytest.mark.quick
def test_a_reply_goes_to_the_sender_or_to_all_that_remain(solo):
    solo.run("seat", "add", "cy")
    asked = solo.send("alice", "bob,cy", "Ready?")

    def reply(seat, *options):
        return solo.json("reply", asked[:8], "yes", "--as", seat, *options)

    assert reply("bob")["to"] == ["alice"]
    assert solo.receipts(asked) == {"bob": "read", "cy": "replicated"}
    assert reply("bob", "--all")["to"] == ["alice", "cy"]
    solo.run("seat", "remove", "cy")
    own = reply("alice")
    assert own["to"] == ["bob"] and "cy" in own["warnings"][-1]


def test_a_post_is_answered_in_its_room_and_bad_replies_send_nothing(solo):
    solo.run("room", "create", "plan")
    post = solo.json("room", "post", "plan", "Ideas?", "--as", "alice")["id"]
    (solo.folder / "a.txt").write_text("one")
    sent = solo.json("reply", post, "--attach", "a.txt", "--as", "bob", stdin=b"This")
    assert sent["to"] == ["alice"]
    assert "for the room" in solo.run("reply", post, "More", "--as", "alice").out
    posts = solo.json("room", "history", "plan")
    assert [(p["body"], len(p["attachments"])) for p in posts[1:]] == [("This", 1), ("More", 0)]

    asked = solo.send("alice", "bob", "Ready?")
    solo.run("reply", asked, "--as", "bob", code=2)
    solo.run("seat", "remove", "alice")
    assert "alice is no longer" in solo.run("reply", asked, "yes", "--as", "bob", code=3).err
    assert solo.receipts(asked) == {"bob": "replicated"}


@pytest.mark.anyio
async def test_the_client_and_the_tool_reply_across_a_hub(fleet):
    a, _, c = fleet.line(a="alice", hub="hal", c="cy")
    asked = a.send("alice", "cy,hal", "Ready?")
    eventually(lambda: c.json("history"))
    with Client(c.home) as client:
        sent = client.team("shop", "cy").reply(asked, "yes", all=True)
    assert sent.to == ["alice", "hal"]
    eventually(lambda: len(a.json("history")) == 2)
    async with agent(a, "alice") as alice:
        assert "for cy." in await alice("reply", id=sent.id, body="good")
    eventually(lambda: [m["body"] for m in c.json("thread", asked)] == ["Ready?", "yes", "good"])
