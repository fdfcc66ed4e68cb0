import json
import os
import shlex

import pytest

from relayd.mail.messages import locate_in
from relayd.teams.directory import find_team
from relayd_auth.errors import NotFound
from tests.support.processes import program

AWKWARD = "`id` $(touch marker) 'a' \"b\" \\n 你好\r\n\x1b[31m\x00\u2028 \n\n\n"


def batch(machine, bodies, *options, to="bob"):
    lines = "".join(json.dumps({"to": to, "body": body}) + "\n" for body in bodies)
    sent = machine.json("send", "--batch", "-", "--as", "alice", *options, stdin=lines)
    return [each["id"] for each in sent]


def test_seats_are_added_once_in_any_letter_case_and_keep_their_mail(solo):
    solo.run("seat", "add", "Zoë", "--tag", "Web")
    assert solo.json("seat", "add", "ZOË", "--tag", "@db")["tags"] == ["db", "web"]
    solo.send("alice", "zoë@SOLO", "kept")
    assert "1 unread" in solo.run("seat", "remove", "zoë").err
    assert set(solo.seats()) == {"alice", "bob"}
    assert solo.json("seat", "add", "zoë")["unread"] == 1


def test_tags_are_resolved_at_send_time_and_never_reach_the_sender(solo):
    solo.run("seat", "add", "carol", "--tag", "web")
    solo.run("seat", "tag", "alice", "web")
    first = solo.send("alice", "#WEB, carol", "x")
    assert "tagged @web." in solo.run("seat", "tag", "bob", "web").out
    solo.run("seat", "untag", "carol", "web")
    assert list(solo.receipts(first)) == ["carol"]
    assert list(solo.receipts(solo.send("alice", "@web", "x"))) == ["bob"]
    assert list(solo.receipts(solo.send("alice", "@all", "x"))) == ["bob", "carol"]


def test_subject_summary_and_replies(solo):
    first = solo.send("alice", "bob", "\n First line\r\nsecond")
    solo.send("alice", "bob", "é" * 300)
    options = ("--subject", "Re", "--summary", "In short", "--reply-to", first[:10].upper())
    reply = solo.send("bob", "alice", "yes", *options)
    subjects = [message["subject"] for message in solo.json("history")]
    assert subjects == ["First line", "é" * 199 + "…", "Re"]
    question, answer = solo.json("thread", reply)
    assert question["id"] == answer["reply_to"] == first
    expected = {"team": "shop", "from": "bob", "node": "solo", "to": ["alice"], "body": "yes"}
    assert answer.items() >= expected.items()
    assert "Summary: In short" in solo.run("inbox", env={"RELAYD_SEAT": "alice"}).out


def test_a_person_at_a_terminal_sends_and_gets_the_answer(solo):
    solo.as_person("send", "bob", "hello")
    (message,) = solo.json("inbox", "--as", "bob")
    assert message["person"] and message["from"].endswith("@solo")
    solo.send("bob", message["from"], "hello yourself")
    solo.run("inbox", "--as", message["from"], code=4)
    assert "hello yourself" in solo.as_person("inbox").out


@pytest.mark.quick
def test_a_key_sends_once_per_seat_and_warns_of_another_body(solo):
    command = ("send", "bob", "once", "--key", "k", "--as", "alice", "--json")
    results = [running.finish() for running in [solo.start(*command) for _ in range(4)]]
    assert len({result.json()["id"] for result in results}) == 1
    assert not any(result.err for result in results)
    assert "not sent" in solo.run("send", "bob", "other", "--key", "k", "--as", "alice").err
    solo.send("bob", "alice", "mine", "--key", "k")
    assert solo.bodies() == ["once", "mine"]


@pytest.mark.parametrize("source", [(), ("--file", "body")])
@pytest.mark.quick
def test_the_same_bytes_come_out(solo, source):
    (solo.folder / "body").write_bytes(AWKWARD.encode())
    sent = solo.json("send", "bob", "--as", "alice", *source, stdin="" if source else AWKWARD)
    assert solo.bodies() == [AWKWARD]
    assert solo.run("read", sent["id"], "--raw", "--as", "bob").stdout == AWKWARD.encode()
    assert not (solo.folder / "marker").exists()


@pytest.mark.quick
def test_a_batch_may_have_a_byte_order_mark_crlf_and_blank_lines(solo):
    text = '\ufeff{"to": "bob", "body": "é\u2028"}\r\n\r\n \r\n{"to": ["BOB"], "body": "2"}'
    (solo.folder / "batch").write_bytes(text.encode())
    solo.run("send", "--batch", "batch", "--as", "alice")
    assert solo.bodies() == ["é\u2028", "2"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b'{"to": "nobody", "body": "x"}', 3),
        (b'{"to": "bob", "text": "x"}', 2),
        (b'{"to": "bob", "body": "\xff"}', 2),
        (b'{"to": "bob"', 2),
    ],
)
@pytest.mark.quick
def test_a_batch_is_all_or_nothing(solo, line, code):
    lines = b'{"to": "bob", "body": "good"}\n\n' + line
    failed = solo.run("send", "--batch", "-", "--as", "alice", stdin=lines, code=code)
    assert "line 3" in failed.err.lower() and solo.bodies() == []


def test_a_limit_marks_only_what_was_printed(solo):
    ids = batch(solo, map(str, range(50)))
    shown = solo.run("inbox", "--limit", "3", "--as", "bob", "--json")
    assert [message["id"] for message in shown.json()] == ids[:3] and "47 unread" in shown.err
    assert "45 more" in solo.run("inbox", "--list", "--seat", "bob", "--limit", "2").err
    assert [message["id"] for message in solo.json("inbox", "--as", "bob")] == ids[3:]
    assert solo.run("inbox", "--as", "bob").out == ""
    assert [len(solo.json("history")), len(solo.bodies())] == [20, 50]


def test_racing_readers_print_everything_that_they_mark(solo):
    ids = batch(solo, map(str, range(100)))
    readers = [solo.start("inbox", "--limit", "30", "--as", "bob", "--json") for _ in range(3)]
    printed = {message["id"] for reader in readers for message in reader.finish().json()}
    unread = {header["id"] for header in solo.json("inbox", "--list", "--seat", "bob")}
    assert len(printed) >= 30 and printed == set(ids) - unread


def test_mail_that_could_not_be_written_out_stays_unread(solo):
    message = solo.send("alice", "bob", "x")
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as broken:
        solo.run("inbox", "--as", "bob", stdout=broken, code=1)
        solo.run("read", message, "--as", "bob", stdout=broken, code=1)
    closed = f"{shlex.join(solo.command)} inbox --as bob >&-"
    assert solo.spawn(["sh", "-c", closed]).finish().code == 1
    assert solo.receipts(message) == {"bob": "replicated"}


@pytest.mark.quick
def test_only_the_recipient_moves_a_receipt_and_only_forward(solo):
    message = solo.send("alice", "bob", "x")
    for look in (["history"], ["thread", message], ["wait"], ["inbox", "--list"]):
        solo.run(*look, "--as", "bob")
    solo.run("read", message, "--as", "alice")
    solo.run("ack", message, "--as", "alice", code=3)
    solo.run("ack", message, "0" * 64, "--as", "bob", code=3)
    assert solo.receipts(message) == {"bob": "replicated"}
    for command, state in (("read", "read"), ("ack", "acked"), ("read", "acked")):
        solo.run(command, message[:12], "--as", "bob")
        assert solo.receipts(message) == {"bob": state}


def test_wait_and_watch_see_new_mail_with_no_daemon(solo):
    solo.run("wait", "--as", "bob", "--timeout", "0", code=5)
    waiting, watching = solo.start("wait", "--as", "bob", "--json"), solo.start("watch", "--json")
    assert b"Watching" in watching.stderr.readline()
    ids = batch(solo, map(str, range(40)))
    assert [json.loads(watching.stdout.readline())["id"] for _ in ids] == ids
    assert waiting.finish().json()["unread"] == solo.seats()["bob"]["unread"] == 40


def test_another_teams_ids_play_no_part_in_a_prefix(solo):
    ours = solo.send("alice", "bob", "x")
    solo.run("team", "create", "lab")
    solo.run("seat", "add", "alice", "--team", "lab")
    theirs = batch(solo, map(str, range(400)), "--team", "lab", to="alice")
    solo.run("thread", ours[0], code=2)
    assert solo.json("ack", ours[0], "--as", "bob", "--team", "shop") == {"acked": [ours]}
    assert solo.json("read", theirs[0], "--as", "alice")[0]["team"] == "lab"
    with solo.open() as node:
        for prefix in {theirs[0], *(each[0] for each in theirs)} - {ours[0]}:
            with pytest.raises(NotFound, match="The team shop has no message"):
                locate_in(find_team(node, "shop"), prefix)


@pytest.mark.parametrize(
    ("words", "offered"), [("send B", "bob"), ("inbox --as a", "alice"), ("inbox --team s", "shop")]
)
def test_bash_completes_seats_and_teams(solo, words, offered):
    script = (
        f'eval "$(relayd completion bash)"; COMP_WORDS=(relayd {words});'
        f' COMP_CWORD={len(words.split())}; _relayd_completion relayd; echo "${{COMPREPLY[@]}}"'
    )
    assert solo.spawn([program("bash"), "-c", script]).finish().out.split() == [offered]
