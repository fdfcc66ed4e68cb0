import json
import sys
from pathlib import Path

import pytest

from relayd.maintenance import backup_store
from tests.support.processes import program, unavailable


@pytest.fixture
def on_a_small_disk(solo):
    """Run a script with the home on a 40 MiB disk, of which `leave KIB` fills the rest."""
    if sys.platform != "linux":
        pytest.skip("tmpfs and mount namespaces are Linux's")
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if solo.spawn([*unshare, "true"]).finish().code:
        unavailable("mount namespaces are not allowed")
    for _ in range(4):
        solo.run("send", "bob", "--file", "-", "--as", "alice", stdin="x" * 2**20)
    start = """
        set -e
        mkdir disk; mount -t tmpfs -o size=40m tmpfs disk
        cp -a "$RELAYD_HOME" disk/home; export RELAYD_HOME="$PWD/disk/home"
        trap 'relayd down >&2' EXIT
        leave() { head -c $(($(df -k --output=avail disk | tail -1) - $1))K /dev/zero > disk/fill; }
    """

    def run(script):
        result = solo.spawn([*unshare, "sh", "-c", start + script]).finish()
        assert result.code == 0, result.err
        return result.out

    return run


def test_the_daily_backup_is_skipped_without_room_and_status_says_why(solo, on_a_small_disk):
    Path(solo.home.config).write_text('[backup]\nevery = "1s"\n')
    out = on_a_small_disk("""
        leave 7000
        relayd up >&2
        until test -s disk/home/backup.failure; do sleep 0.1; done
        relayd status --json || true
        ls disk/home/backups > left
        relayd send bob "still works" --as alice >&2
        rm disk/fill
        while test -e disk/home/backup.failure; do sleep 0.1; done
        ls disk/home/backups > made
    """)
    assert "no room for a backup" in str(json.loads(out)["problems"])
    assert (solo.folder / "left").read_text() == ""
    assert ".relayd\n" in (solo.folder / "made").read_text()


def test_no_large_copy_begins_without_room(solo, on_a_small_disk):
    out = on_a_small_disk("""
        leave 7000
        relayd backup elsewhere >&2
        for command in backup "backup disk/file" "restore elsewhere" verify rebuild; do
            if relayd $command 2>&1; then exit 1; fi
        done
        find disk -name '*partial*' -o -name '*.relayd' -o -name 'replaced*' > left
    """)
    assert out.count("There is no room for") == 5
    assert (solo.folder / "left").read_text() == ""


def test_a_backup_removes_what_a_killed_one_left(solo):
    left = [
        Path(f"{backup_store.next_path(solo.home)}.0123abcd.partial{end}") for end in ("", "-wal")
    ]
    left.append(solo.folder / "saved.0123abcd.partial")
    other = solo.folder / "saved.notes.partial"
    for path in (*left, other):
        path.touch()
    solo.run("backup", "saved")
    assert [path for path in (*left, other) if path.exists()] == [other]
