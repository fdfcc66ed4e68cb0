"""The named pipes that tell of a commit."""

import os

import pytest

from relayd_sync.storage.commit_notify import notify


@pytest.mark.quick
def test_a_commit_removes_the_pipes_of_killed_listeners(tmp_path):
    for name in ("killed", ".killed-while-starting", ".starting"):
        os.mkfifo(tmp_path / name)
    os.utime(tmp_path / ".killed-while-starting", (0, 0))
    notify(str(tmp_path))
    assert os.listdir(tmp_path) == [".starting"]
