"""Stores that the real hcom writes. Its defaults name public brokers, so it has only loopback."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.imports import bring, mail, read_by, said
from tests.support.processes import program, unavailable

_LAST = """
last() { HOME=$1 hcom events --type message | tail -1 | sed 's/.*"id":\\([0-9]*\\).*/\\1/'; }
"""
ALONE = """
for name in alice bobby carol; do hcom start --as $name; done
hcom send --name alice @bobby --intent request -- question
hcom listen --name bobby 1
hcom send --name bobby @alice --reply-to "$(last ~)" --quiet -- answer
hcom send --name alice --quiet -- everyone
hcom listen --name carol 1
hcom send -b @carol -- 'too late'
hcom stop carol
hcom reset --go
for name in alice bobby; do hcom start --as $name; done
for _ in 1 2; do hcom send --name alice @bobby -- again; done
"""
RELAYED = """
a() { HOME=$PWD/a hcom "$@"; }; b() { HOME=$PWD/b hcom "$@"; }
await() { for _ in $(seq 600); do eval "$1" && return; sleep 0.1; done; exit 1; }
mkdir a b
printf 'listener 1883 127.0.0.1\\nallow_anonymous true\\n' > broker.conf
"$MOSQUITTO" -c broker.conf &
await 'a relay new --broker mqtt://127.0.0.1:1883 > made'
b relay connect "$(sed -n 's/.*relay connect \\([^ ]*\\).*/\\1/p' made | head -1)"
a start --as alice; b start --as bobby
await 'bobby=$(a list | grep -o "bobby:[A-Z]*")'
await 'alice=$(b list | grep -o "alice:[A-Z]*")'
a send --name alice "@$bobby" -- question
await 'b events --type message | grep question'
b listen --name bobby 1
b send --name bobby "@$alice" --reply-to "$(last "$PWD/a"):${alice#*:}" --quiet -- answer
await 'a events --type message | grep answer'
"""


def run_hcom(machine, script, **env):
    unshare = [program("unshare"), "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    unshare += ["--map-root-user"] if os.geteuid() else []
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        unavailable("making namespaces is not permitted here")
    if not (Path(sys.executable).parent / "hcom").exists():
        unavailable("hcom is not installed")
    script = f'"$0" link set lo up\n{_LAST}{script}'
    done = machine.spawn([*unshare, "bash", "-ec", script, program("ip")], env).finish(b"")
    assert done.code == 0, done.out + done.err


def test_a_store_and_its_archive(solo):
    run_hcom(solo, ALONE)
    (team,) = solo.json("import", "hcom", "~/.hcom")["teams"]
    assert (team["name"], team["imported"]) == ("hcom", 6)
    assert read_by(solo, "hcom") == {
        "question": ["bobby"],
        "answer": [],
        "everyone": ["carol"],
        "too late": [],
        "again": [],
    }
    question, answer, everyone, late, *_ = mail(solo, "hcom")
    assert (answer.reply_to, question.summary) == (question.id, "intent: request")
    assert (everyone.to, late.sender) == (["bobby", "carol"], "bigboss")
    assert bring(solo, "hcom", solo.folder / ".hcom").teams[0].imported == 0


def test_its_mail_is_found_on_a_second_node(fleet):
    near, far = fleet.line(near="alice", far="bobby")
    run_hcom(near, ALONE)
    near.run("import", "hcom", "~/.hcom", "--team", "shop")
    fleet.settle([near, far])
    assert [each["from"] for each in far.json("search", "late")] == ["bigboss"]
    unread = [each["body"] for each in far.json("inbox", "--as", "bobby")]
    assert unread == ["everyone", "again", "again"]


def test_the_copies_of_two_relayed_devices_are_one_history(solo):
    run_hcom(solo, RELAYED, MOSQUITTO=program("mosquitto"))
    for team, first, second in (("one", "a", "b"), ("two", "b", "a")):
        assert "of another device" in said(bring(solo, "hcom", solo.folder / first, team=team))
        (later,) = bring(solo, "hcom", solo.folder / second, team=team).teams
        assert (later.imported, later.already_here) == (0, 2)
        question, answer = mail(solo, team)
        assert (question.sender, answer.sender, answer.reply_to) == ("alice", "bobby", question.id)
        assert read_by(solo, team) == {"question": ["bobby"], "answer": []}
