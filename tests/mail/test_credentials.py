"""A text that looks like a credential is sent with a warning."""

import pytest

from relayd.common.credentials import credential_warnings

# They are put together here, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "a1B2" * 9
SECRETS = [
    TOKEN,
    "use AKIA" + "IOSFODNN7EXAMPLE.",
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----\r\nb3Bl",
    "sk-ant-" + "api03-" + "x1" * 20,
    "OPENAI=sk-" + "Ab1" * 16,
    "sk-svcacct-" + "aB3_" * 12,
    "authorization: basic " + "dXNlcjpwYXNzd29yZDEyMw==",
    "password:\t" + "hunter2hunter2",
    "xoxb-" + "1234567890-abcdefghij",
    "postgres://app:" + "s3cret@db/shop",
    "Authorization: Bearer " + "abc123" * 5,
    '{"Password": "' + 'hunter2hunter2"}',
    "AWS_SECRET_ACCESS_KEY=" + "wJalrXUtnFEMI/K7MDENG/bPxRfiCY",
]
ORDINARY = [
    "Fixed in 3f786850e387550fdab836ed7f881de23089001b; the password form works now.",
    "token = read_token2(path); secret: ${SECRET_1}; api_key = settings2.api_key",
    "max_token=40960000, password: required, see https://example.com:8080/a@b",
    "postgres://app:$PASSWORD@db/shop, task-0123456789abcdef0123456789, in Asia",
    "password: " * 20_000,
]


@pytest.mark.quick
def test_credentials_are_told_from_ordinary_text():
    assert [text for text in SECRETS if not credential_warnings(None, text)] == []
    assert [text for text in ORDINARY if credential_warnings(None, text)] == []


def test_mail_and_tasks_are_stored_with_a_warning_that_points_to_erase(solo):
    solo.env["RELAYD_SEAT"] = "alice"
    sent = solo.run("send", "bob", f"Use {TOKEN}", "--json")
    erasing = f"relayd erase {sent.json()['id'][:12]}"
    assert erasing in sent.err and TOKEN not in sent.err
    assert solo.bodies() == [f"Use {TOKEN}"]
    assert erasing in solo.run("retract", sent.json()["id"]).err

    task = solo.json("task", "add", "Deploy", "--description", TOKEN)
    assert "credential" in task["warnings"][0]
    solo.run("task", "claim", task["id"])
    assert "relayd erase" in solo.run("task", "note", task["id"], TOKEN).err
    handed = solo.run("task", "handover", task["id"], "--state", "Begun", "--next", TOKEN)
    assert "relayd erase" in handed.err
