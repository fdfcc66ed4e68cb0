import itertools
import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from relayd.seats import bindings
from tests.support.processes import eventually
from tests.support.puppet import Puppet

numbers = itertools.count()


def seated(machine, name):
    agent = Puppet(machine, env={"RELAYD_SEAT": name})
    agent.hook("SessionStart")
    return agent


def arm(agent, name):
    """Start the waiting hook, and return the file that its end will leave."""
    log = agent.machine.folder / f"rewake-{next(numbers)}"
    agent.hook("Rewake", log=log)
    eventually(lambda: log.exists() or agent.machine.seats()[name]["route"] == "claude-rewake")
    return log


def woken(log):
    eventually(log.exists, "a notice")
    line, code = log.read_text().splitlines()
    assert code == "2"
    return line


def batch(to, count):
    return "".join(json.dumps({"to": to, "body": f"message {n}"}) + "\n" for n in range(count))


def test_mail_from_another_node_wakes_and_is_noticed_only_on_evidence(fleet):
    a, b = fleet.line(a="alice", b="bob")
    bob = seated(b, "bob")
    log = arm(bob, "bob")
    sent = a.send("alice", "bob", "body", "--subject", 'say "hi"\x1b[2J @/etc/passwd')
    line = woken(log)
    assert "alice@a" in line and r"say \"hi\"" in line and "(1 unread)" in line
    assert "\x1b" not in line and "@/etc" not in line and "body" not in line
    assert b.receipts(sent) == {"bob": "replicated"}
    assert bob.hook("UserPromptSubmit", prompt=line) == ""
    eventually(lambda: a.receipts(sent) == {"bob": "noticed"})


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_a_flood_while_busy_makes_one_notice_and_then_silence(solo, daemon):
    solo.run(daemon)
    bob = seated(solo, "bob")
    log = arm(bob, "bob")
    bob.hook("UserPromptSubmit", prompt="work")
    for _ in range(4):
        solo.run("send", "--batch", "-", "--as", "alice", stdin=batch("bob", 5))
        assert bob.hook("PostToolUse") == ""
    stop = json.loads(bob.hook("Stop"))
    assert stop["decision"] == "block" and "(20 unread)" in stop["reason"]
    assert solo.seats()["bob"]["unnoticed"] == 0 and bob.hook("Stop") == ""
    assert len(bob.json("inbox")) == 20
    assert [bob.hook(event) for event in ["Stop", "UserPromptSubmit"] * 3] == [""] * 6
    assert not log.exists()


def test_a_hook_and_inbox_race_and_only_what_was_printed_is_read(solo):
    solo.run("up")
    bob = seated(solo, "bob")
    solo.run("send", "--batch", "-", "--as", "alice", stdin=batch("bob", 100))
    as_bob = {"CLAUDE_CODE_SESSION_ID": bob.session}
    with ThreadPoolExecutor() as pool:
        hooks = pool.submit(lambda: [bob.hook("Stop") for _ in range(10)])
        printed = {
            m["id"] for _ in range(6) for m in solo.json("inbox", "--limit", "10", env=as_bob)
        }
        hooks.result()
    unread = {message["id"] for message in bob.json("inbox", "--list")}
    assert (len(printed), len(unread), printed & unread) == (60, 40, set())


def test_an_expired_channel_shows_in_status_until_it_is_armed_again(solo):
    solo.run("up")
    bob = seated(solo, "bob")
    arm(bob, "bob")
    watcher = psutil.Process(bob.pid).children(recursive=True)[-1]
    os.kill(watcher.pid, signal.SIGKILL)
    eventually(lambda: solo.seats()["bob"]["state"] == "broken")
    assert "cannot be reached" in solo.run("status", "--problems").out
    solo.send("alice", "bob", "anyone?")
    assert "anyone?" in woken(arm(bob, "bob"))


def test_a_ring_pauses_at_the_budget_and_a_person_is_told(solo):
    told = solo.folder / "told"
    command = json.dumps(["sh", "-c", 'echo "$1 $2" >"$0"', str(told)])
    with open(solo.home.config, "w") as file:
        file.write(f"[wake]\nseat_budget = 2\n[notify]\ncommand = {command}\n")
    solo.run("up")
    ring = {name: seated(solo, name) for name in ("one", "two", "three")}
    names, turns = list(ring), 0
    solo.send("alice", "one", "go")
    while (agent := ring[names[turns % 3]]).hook("Stop"):
        agent.run("inbox")
        turns += 1
        agent.run("send", names[turns % 3], "and you?")
    assert turns == 6 and solo.seats()["one"]["unread"] == 1
    assert "Waking is paused" in solo.run("status", "--check", code=1).out
    assert "Waking is paused" in solo.as_person("inbox").out
    eventually(lambda: told.exists() and "seat one" in told.read_text())
    agent.run("wake", "resume", code=4)
    solo.as_person("wake", "resume")
    assert "and you?" in agent.hook("Stop")


def test_a_persons_mail_wakes_past_a_spent_team_budget(solo):
    with open(solo.home.config, "w") as file:
        file.write("[wake]\nteam_budget = 1\n[notify]\ncommand = []\n")
    one, two = seated(solo, "one"), seated(solo, "two")
    solo.send("alice", "one,two", "first")
    assert one.hook("Stop") and not two.hook("Stop")
    solo.as_person("send", "two", "from me")
    assert re.search(r"from me.*2 unread", two.hook("Stop"))


def test_idle_busy_dead_and_unreachable_differ_from_another_node(fleet):
    a, b, c = fleet.line(a="alice", b="bob", c="carol")
    agents = {name: seated(b, name) for name in ("idle", "busy", "asking", "dead")}
    seated(c, "carol")
    agents["busy"].hook("UserPromptSubmit", prompt="work")
    agents["asking"].hook("PermissionRequest")
    eventually(lambda: a.seats().get("carol", {}).get("presence") == "idle")
    agents["dead"].exit()
    c.run("down")

    def seen():
        seats = a.seats()
        return [(seats[n]["presence"], seats[n]["last_state"]) for n in [*agents, "carol"]]

    expected = [("idle", "here"), ("thinking", "here"), ("waiting", "here"), (None, "offline")]
    eventually(lambda: seen() == [*expected, ("unreachable", "here")])
    assert a.seats()["busy"]["harness"] == "claude"
    a.run("status", "--check")


def test_a_fault_in_a_hook_never_reaches_the_agent(fleet, solo):
    bob = seated(solo, "bob")
    fresh = fleet.machine("fresh", init=False)
    results = [fresh.run("hook", "claude", "SessionStart", stdin="{}")]
    results += [bob.run("hook", "claude", "SessionStart", stdin=text) for text in ("", "[1]")]
    with open(solo.home.store, "r+b") as store:
        store.write(b"damaged" * 100)
    results.append(bob.run("hook", "claude", "Stop", stdin="{}"))
    assert {(result.stdout, result.stderr) for result in results} == {(b"", b"")}
    assert not os.path.exists(fresh.home.path)


@pytest.mark.quick
def test_with_the_daemon_down_a_prompt_is_still_recorded(solo):
    bob = seated(solo, "bob")
    solo.send("alice", "bob", "wake up")
    assert bob.hook("Stop")
    assert bob.hook("UserPromptSubmit", prompt="a person's words") == ""
    assert bob.hook("Stop", permission_mode="bypassPermissions") == ""
    with solo.open() as node:
        assert node.db.value("SELECT count(*) FROM wakes") == 0
        assert bindings.active(node)[0].permission_mode == "bypassPermissions"


def test_with_the_daemon_down_only_a_new_permission_mode_opens_the_node(solo):
    bob = seated(solo, "bob")

    def opens_the_node(mode):
        given = json.dumps({"session_id": bob.session, "permission_mode": mode})
        traced = {"PYTHONPROFILEIMPORTTIME": "1"}
        return " msgspec" in solo.run("hook", "claude", "Stop", stdin=given, env=traced).err

    # The last is also the seat's name, which is no reason to think that it is the mode.
    assert [*map(opens_the_node, ["plan", "plan", None, "bob"])] == [True, False, False, True]
    with solo.open() as node:
        node.db.run("DELETE FROM permission_modes")  # as after an upgrade
    assert [*map(opens_the_node, ["bob", "bob"])] == [True, False]


def test_a_launchers_second_agent_does_not_take_the_firsts_mail(solo):
    launcher = Puppet(solo, "launcher")
    solo.run("seat", "claim", "bob", "--pid", str(launcher.pid))
    script = solo.folder / "claude"
    script.write_text(
        'echo "{\\"session_id\\": \\"$1\\"}" | relayd hook claude SessionStart >&2\n'
        'touch "$1"; [ "$1" = second ] || sleep 60\n'
    )
    launcher.call(["sh", str(script), "first"], log=solo.folder / "log")
    eventually((solo.folder / "first").exists)
    assert launcher.call(["sh", str(script), "second"]).err == ""
    with solo.open() as node:
        assert bindings.active(node)[0].conversation == "first"
