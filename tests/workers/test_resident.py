import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from relayd.mail.sending import Draft, send
from relayd.seats import bindings
from relayd.seats.caller import Caller, identify
from relayd.workers.loop import _WorkerLoop
from tests.support.processes import eventually, program
from tests.support.wheel import ROOT
from tests.tasks.test_growth import steps


def start(machine, script, *options, name="bob"):
    worker = machine.start(
        "work", "--name", name, "--retry-delay", "0", *options, "--", "/bin/sh", "-c", script
    )
    assert b"Working as" in worker.stderr.readline()
    with machine.open() as node:
        (worker.pid,) = [b.process.pid for b in bindings.active(node) if b.seat == name]
    return worker


def acked(machine, message):
    eventually(lambda: machine.receipts(message) == {"bob": "acked"}, "the acknowledgement")


def lines(machine, name="log"):
    path = Path(machine.folder, name)
    return path.read_text().split() if path.exists() else []


def problems(machine):
    return [problem["what"] for problem in machine.json("status")["problems"]]


@pytest.mark.quick
def test_a_failed_run_is_tried_again_before_the_next_message(solo):
    solo.send("alice", "bob", "first")
    last = solo.send("alice", "bob", "second")
    start(solo, 'read -r body; echo "$body" >> log; test -e tried || { : > tried; exit 1; }')
    acked(solo, last)
    assert lines(solo) == ["first", "first", "second"]


def test_each_message_runs_once_in_order_with_no_daemon(solo):
    body = "`touch x` $(touch x) '漢字'\r\n\n"
    first = solo.json("send", "bob", "--as", "alice", stdin=body)["id"]
    reply = 'relayd send "$RELAYD_FROM" ok --reply-to "$RELAYD_MESSAGE_ID"'
    worker = start(solo, f"cat >> bodies; {reply}")
    second = solo.send("alice", "bob", "second")
    acked(solo, second)
    assert (solo.folder / "bodies").read_bytes() == f"{body}second".encode()
    replies = solo.json("inbox", "--as", "alice")
    assert [(m["from"], m["reply_to"]) for m in replies] == [("bob", first), ("bob", second)]
    assert solo.seats()["bob"]["state"] == "here"
    solo.run("work", "--name", "bob", "--", "true", code=4)
    os.kill(worker.pid, signal.SIGTERM)
    assert worker.finish().code == 0
    assert solo.seats()["bob"]["state"] == "offline"


def test_json_gives_the_whole_message(solo):
    start(solo, "cat > message", "--json")
    acked(solo, solo.send("alice", "bob", "hello"))
    assert [json.loads((solo.folder / "message").read_text())] == solo.json("history")


def test_failing_mail_is_set_aside_and_can_be_retried_or_dropped(solo):
    bad, worse, good = (solo.send("alice", "bob", body) for body in ("bad", "worse", "good"))
    start(
        solo, "b=$(cat); echo $b$RELAYD_ATTEMPT >> log; test $b = good -o -e mended", "--attempts=2"
    )
    acked(solo, good)
    assert lines(solo) == ["bad1", "bad2", "worse1", "worse2", "good1"]
    (problem,) = problems(solo)
    assert "2 messages aside" in problem and "exited with 1" in problem
    assert bad[:12] in solo.json("inbox", "--as", "alice")[0]["subject"]
    (solo.folder / "mended").touch()
    solo.run("work", "--name", "bob", "--retry", good, code=3)
    solo.run("work", "--name", "bob", "--retry", bad[:12])
    acked(solo, bad)
    assert solo.json("work", "--name", "bob", "--drop", "all") == {"dropped": [worse]}
    assert lines(solo)[5:] == ["bad1"] and not problems(solo)


def test_attempts_survive_a_killed_worker_whose_run_is_ended(solo):
    solo.send("alice", "bob", "poison")
    script = "relayd inbox > /dev/null; echo $$ >> log; exec sleep 60"
    for count in (1, 2):
        worker = start(solo, script, "--attempts=2")
        eventually(lambda count=count: len(lines(solo)) == count, "the run")
        os.kill(worker.pid, signal.SIGKILL)
        eventually(lambda: solo.seats()["bob"]["state"] == "offline", "the worker to die")
    start(solo, script, "--attempts=2")
    assert "died with the worker" in eventually(lambda: problems(solo), "the problem")[0]
    alive = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    assert len(lines(solo)) == 2 and not alive & set(map(int, lines(solo)))


def test_a_stop_lets_a_run_finish_or_leaves_it_uncounted(solo):
    message = solo.send("alice", "bob", "slow")
    script = "trap 'exit 0' TERM; echo $RELAYD_ATTEMPT >> log; until [ -e go ]; do sleep 0.05; done"
    for count, grace in enumerate(("0", "60"), 1):
        worker = start(solo, script, "--grace", grace)
        eventually(lambda count=count: lines(solo) == ["1"] * count, "the run")
        os.kill(worker.pid, signal.SIGTERM)
        if grace == "60":
            (solo.folder / "go").touch()
        assert worker.finish().code == 0
        assert solo.receipts(message) == {"bob": "acked" if grace == "60" else "noticed"}


def test_a_slow_run_fails(solo):
    solo.send("alice", "bob", "x")
    start(solo, "sleep 60", "--timeout=0.1", "--attempts=1")
    assert "took more than 0.1 s" in eventually(lambda: problems(solo), "the problem")[0]


def test_a_ring_of_workers_pauses(solo):
    Path(solo.home.config).write_text(
        "[wake]\nworker_budget = 2\nseat_budget = 1\nteam_budget = 1\n"
    )
    solo.send("alice", "bob", "ping")
    for name in ("bob", "alice"):
        start(solo, 'echo run >> log; relayd send "$RELAYD_FROM" again', name=name)
    assert "paused" in eventually(lambda: problems(solo), "the pause")[0]
    assert len(lines(solo)) == 4 and solo.seats()["bob"]["unread"] == 1
    solo.as_person("wake", "resume")
    eventually(lambda: len(lines(solo)) > 4, "more runs")


def test_a_worker_ends_when_its_seat_is_taken(solo):
    solo.run("work", "--name", "bob", "--", "no-such-program", code=2)
    old = start(solo, "false")
    start(solo, "true", "--takeover")
    assert old.finish().code == 4


def test_systemd_accepts_the_template(solo, tmp_path):
    (solo.folder / ".local/bin").mkdir(parents=True)
    (solo.folder / ".local/bin/relayd").symlink_to(solo.command[0])
    unit = tmp_path / "relayd-work@bob.service"
    unit.write_bytes((ROOT / "deploy/systemd/relayd-work@.service").read_bytes())
    done = subprocess.run(
        [program("systemd-analyze"), "--user", "--man=no", "verify", unit],
        env=solo.env | {"XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_withdrawn_mail_is_not_run_again(solo):
    script = "b=$(cat); echo $b >> log; test $b = good"
    start(solo, script, "--retry-delay", "600")
    retracted = solo.send("alice", "bob", "retracted")
    eventually(lambda: lines(solo), "the first run")
    solo.run("retract", retracted, "--as", "alice")
    replaced = solo.send("alice", "bob", "replaced")
    eventually(lambda: len(lines(solo)) == 2, "the second run")
    solo.run("send", "bob", "expired", "--as", "alice", "--replaces", replaced, "--expires", "3s")
    acked(solo, solo.send("alice", "bob", "good"))
    assert lines(solo) == ["retracted", "replaced", "expired", "good"]
    assert not problems(solo)
    assert all("expired" in each["subject"] for each in solo.json("inbox", "--as", "alice"))


def test_a_paused_worker_looks_only_at_new_mail_until_a_person_writes(solo):
    with solo.open() as node:
        alice, bob = (identify(node, Caller(seat=name)) for name in ("alice", "bob"))
        worker, costs = _WorkerLoop(bob.team, None, print), []
        node.db.run("INSERT INTO wake_pauses VALUES (?, 'bob')", bob.team.id)
        for backlog in (20, 200):
            for count in (backlog, 1):
                with node.transaction():
                    for _ in range(count):
                        send(alice, Draft(to="bob", body="more"))
                cost = steps(node, lambda: worker._spend_budget(bob.seats, bob.seat))
            costs.append(cost)
        assert costs[0] == costs[1]
        solo.as_person("send", "bob", "go on")
        assert worker._spend_budget(bob.seats, bob.seat)
