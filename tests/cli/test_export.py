import json
import random
import string

import pytest
from markdown_it import MarkdownIt

from relayd.export.redaction import Redactor
from relayd.rooms import posts
from relayd.rooms.directory import open_room
from relayd.seats.caller import Caller, identify
from relayd.tasks import claims, updates
from relayd.tasks.model import Handover

pick = random.Random(1)


def made_up(length, letters=string.ascii_letters + string.digits):
    return "".join(pick.choices(letters, k=length))


@pytest.mark.quick
def test_each_kind_of_secret_goes_whole_and_ordinary_text_stays(solo):
    secrets = {
        "key AKIA{} here": made_up(16, string.ascii_uppercase),
        "use ghp_{}.": made_up(36),
        "ANTHROPIC=sk-ant-api03-{}": made_up(60),
        "postgres://app:{}@db.example.com/x": made_up(12),
        'db_password = "{}" and more': "correct horse",
        "export API_TOKEN={}": "hunter2",
        "Authorization: Bearer {}": made_up(24),
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----": "b3Bl",
        "bare {}": made_up(64),
    }
    ordinary = (
        "Fixed src/app.py and README.md in 3f9a1c0e5b7d4a2c8e6f1b3d5a7c9e0f2b4d6a8c, v1.2.3; "
        "the password: ask me. See tests/control/test_spawn_and_stop_on_three_nodes.py"
    )
    with solo.open() as node:
        redactor = Redactor(node)
    for form, secret in secrets.items():
        cleaned = redactor.clean("x" * 3990 + " " + form.format(secret))
        assert secret[-4:] not in cleaned and "[secret removed]" in cleaned, form
    assert redactor.clean(ordinary) == ordinary
    places = "ssh me@build.corp, 10.0.0.7 or SOLO; http://wiki:80/a in /Users/ann/shop"
    assert redactor.clean(places) == "ssh me@host-2, host-3 or host-4; http://host-5:80/a in ~/shop"


def test_a_team_is_exported_with_what_was_removed_shown_first(solo):
    token = f"ghp_{made_up(36)}"
    sent = solo.send("alice", "bob", f"{'word ' * 36}{token} in {solo.folder}/x\n# No heading")
    with solo.open() as node:
        alice = identify(node, Caller(seat="alice"))
        task = updates.add(alice, updates.Edit(title="<b>Ship</b>", scope=["/home/ann/shop"])).id
        claims.claim(alice, task)
        claims.hand_over(alice, task, Handover(state=f"uses {token}", next_action="test on solo"))
        posts.post(alice, open_room(alice.team, "plans"), "hello room")

    file = solo.folder / "team.jsonl"
    dry = solo.run("export", "team", "-o", file, "--dry-run")
    assert "GitHub Token" in dry.err and token not in dry.err and not file.exists()
    assert solo.run("export", "team", "-o", file).err == dry.err
    records = [json.loads(line) for line in file.read_text().splitlines()]
    assert [each["type"] for each in records] == ["team", "message", "task", "room", "message"]
    assert records[1]["id"] == sent and records[2]["scope"] == ["~/shop"]
    page = solo.run("export", "team", "shop").out
    for private in (token[:10], "solo", str(solo.folder), "/home/ann"):
        assert private not in file.read_text() + page
    assert "&lt;b&gt;Ship" in MarkdownIt().render(page) and "\n# No heading" not in page
    solo.run("export", "team", "-o", file, code=4)

    assert token in solo.run("export", "thread", sent[:8], "--no-redact").out
    assert "test on host-1" in solo.run("export", "task", task).out
    assert "hello room" in solo.run("export", "room", "plans").out
    solo.run("export", "task", "ffff", code=3)
