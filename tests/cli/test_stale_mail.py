from tests.support.processes import eventually
from tests.support.puppet import Puppet


def test_a_busy_agent_is_handed_only_the_last_of_four_replacements(fleet):
    a, b = fleet.line(a="alice", b="bob")
    bob = Puppet(b, env={"RELAYD_SEAT": "bob"})
    bob.hook("SessionStart")
    bob.hook("UserPromptSubmit", prompt="work")
    ids = [a.send("alice", "bob", "plan 0")]
    for number in range(1, 4):
        ids.append(a.send("alice", "bob", f"plan {number}", "--replaces", ids[-1][:12]))
    fleet.settle([a, b])
    assert r"\"plan 3\" (1 unread)" in bob.hook("Stop")
    assert [(m["body"], m["replaces"]) for m in bob.json("inbox")] == [("plan 3", ids[2])]
    assert [(m["stale"], m["replaced_by"]) for m in b.json("history")] == [
        *(("replaced", later) for later in ids[1:]),
        (None, None),
    ]
    assert "do not act on it" in bob.run("read", ids[0]).out
    b.run("verify")


def test_only_its_sender_retracts_a_message_and_hears_who_had_read_it(solo):
    solo.run("seat", "add", "carol")
    sent = solo.send("alice", "bob,carol", "deploy now")
    solo.run("inbox", "--as", "carol")
    solo.run("retract", sent, "--as", "bob", code=4)
    solo.run("send", "carol", "mine now", "--replaces", sent, "--as", "bob", code=4)
    for _ in range(2):
        assert solo.json("retract", sent, "--as", "alice")["already_read_by"] == ["carol"]
    assert solo.json("inbox", "--as", "bob") == [] and solo.seats()["bob"]["unread"] == 0
    assert [each["stale"] for each in solo.json("receipts", sent)] == ["retracted", None]
    assert "[retracted] deploy now" in solo.run("history", "--headers").out


def test_expired_mail_leaves_the_inbox_and_stays_in_history(solo):
    solo.send("alice", "bob", "lasting", "--expires", "10m")
    solo.send("alice", "bob", "brief", "--expires", "0.2s")
    eventually(lambda: solo.json("history")[1]["stale"] == "expired")
    assert (solo.seats()["bob"]["unread"], solo.seats()["bob"]["unnoticed"]) == (1, 1)
    assert [message["body"] for message in solo.json("inbox", "--as", "bob")] == ["lasting"]
    solo.run("wait", "--as", "bob", "--timeout", "0", code=5)
    for bad in ("0", "soon"):
        solo.run("send", "bob", "x", "--expires", bad, "--as", "alice", code=2)
    assert len(solo.bodies()) == 2


def test_crossed_mail_is_sent_with_a_warning(solo):
    solo.run("seat", "add", "carol")
    theirs = solo.send("bob", "alice", "stop, I found it")
    assert solo.run("send", "carol", "hello", "--as", "alice").err == ""
    warned = solo.run("send", "bob", "keep looking", "--as", "alice").err
    assert "crossed" in warned and theirs[:12] in warned
    assert solo.run("send", "bob", "good", "--reply-to", theirs, "--as", "alice").err == ""
    assert solo.seats()["bob"]["unread"] == 2


def test_a_replacement_that_leaves_a_recipient_out_says_so(solo):
    solo.run("seat", "add", "carol")
    first = solo.send("alice", "bob,carol", "old")
    assert "carol" in solo.run("send", "bob", "new", "--replaces", first, "--as", "alice").err
