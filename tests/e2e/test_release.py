import hashlib
import os
import subprocess
import sys
import tarfile

from tests.support.wheel import ROOT


def test_the_archive_installs_with_no_index_and_a_damaged_one_does_not(fleet, tmp_path):
    chosen = {"DIST": str(tmp_path / "dist"), "PYTHON": sys.executable}
    subprocess.run([ROOT / "scripts/release"], env=os.environ | chosen, check=True)
    sums = [line.split() for line in (tmp_path / "dist/SHA256SUMS").read_text().splitlines()]
    for digest, name in sums:
        assert hashlib.sha256((tmp_path / "dist" / name).read_bytes()).hexdigest() == digest

    machine = fleet.machine("offline", init=False)  # its environment names no index
    with tarfile.open(tmp_path / "dist" / sums[1][1]) as archive:
        archive.extractall(machine.folder, filter="data")
    (install,) = machine.folder.glob("relayd-*/install.py")
    (wheel,) = install.parent.glob("wheels/relayd-*")
    whole = wheel.read_bytes()
    wheel.write_bytes(whole[:-1])
    assert "damaged" in machine.spawn([sys.executable, install]).finish().err
    wheel.write_bytes(whole)
    done = machine.spawn([sys.executable, install]).finish(timeout=280)
    assert done.code == 0, done.err

    machine.command = [str(machine.folder / ".local/bin/relayd")]
    machine.run("--help")
    machine.run("team", "create", "shop")
    machine.run("seat", "add", "alice")
    machine.run("up")
    machine.send("alice", "alice", "installed offline")
    assert [each["body"] for each in machine.json("search", "offline")] == ["installed offline"]
