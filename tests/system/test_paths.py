"""Paths on a disk that ignores letter case and Unicode form, which is simulated."""

import os
import unicodedata

import pytest

from relayd.control.spawn import project_folder
from relayd.system.paths import is_inside
from relayd.teams.directory import add_project, enclosing_project, find_team, projects

pytestmark = pytest.mark.quick


def test_a_project_is_found_however_it_was_spelled(solo, tmp_path, monkeypatch):
    typed, on_disk = tmp_path / "café", tmp_path / unicodedata.normalize("NFD", "CAFÉ")
    for folder in (typed, on_disk / "src"):
        folder.mkdir(parents=True, exist_ok=True)
    monkeypatch.setattr(os.path, "samefile", lambda one, other: True)
    with solo.open() as node:
        team = find_team(node, "shop").id
        for folder in (typed, on_disk):
            add_project(node, team, str(folder))
        assert list(projects(node)) == [str(typed)]
        assert enclosing_project(node, str(on_disk / "src")) == (str(typed), team)
        assert enclosing_project(node, f"{on_disk}-2") is None
        assert project_folder(node, team, "Café") == str(typed)


def test_the_disk_decides_whether_case_matters(tmp_path):
    (tmp_path / "shop").mkdir()
    ignores_case = (tmp_path / "Shop").exists()
    (tmp_path / "Shop").mkdir(exist_ok=True)
    assert is_inside(f"{tmp_path}/Shop/src", f"{tmp_path}/shop") == ignores_case


@pytest.mark.parametrize(
    ("path", "folder", "expected"),
    [
        ("/a", "/", True),
        ("/", "/", True),
        ("/a", "/a", True),
        ("/a", "/a/b", False),
        ("/ab", "/a", False),
    ],
)
def test_what_is_inside_a_folder(path, folder, expected):
    assert is_inside(path, folder) == expected
