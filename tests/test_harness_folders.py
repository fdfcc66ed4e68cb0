"""All that relayd knows of a harness is in that harness's folder."""

import re
import tomllib
from pathlib import Path

import pytest

from relayd.harness_api.registry import ENTRY_POINT_GROUP

pytestmark = pytest.mark.quick

ROOT = Path(__file__).parents[1]
FOLDERS = {path.parent.name: path.parent for path in ROOT.glob("relayd/harnesses/*/__init__.py")}
PACKAGES = ("relayd", "api/relayd_api", "auth/relayd_auth", "cli/relayd_cli", "sync/relayd_sync")


def words(text):
    """Split names too, so that `ClaudeInbox` and `CODEX_HOME` count, but "api" is not "pi"."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text.replace("PyPI", ""))
    return {word.lower() for word in (*parts, *map(str.__add__, parts, parts[1:]))}


def test_names_are_found_inside_identifiers():
    assert {"claude", "codex", "opencode"} <= words("ClaudeInbox(CODEX_HOME, _OpenCodePlugin)")
    assert "pi" not in words("api pipe PyPI")


def test_no_source_file_outside_its_folder_names_a_harness():
    files = [
        path
        for package in PACKAGES
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    named = []
    for path in files:
        where = path.relative_to(ROOT)
        found = words(f"{where} {path.read_text(errors='replace')}") & FOLDERS.keys()
        named += [f"{where}: {name}" for name in found if FOLDERS[name] not in path.parents]
    assert FOLDERS and all((ROOT / package).is_dir() for package in PACKAGES)
    assert named == []


def test_each_folder_is_registered_as_a_plugin_would_be():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    expected = {name: f"relayd.harnesses.{name}:HARNESS" for name in FOLDERS}
    assert project["entry-points"][ENTRY_POINT_GROUP] == expected
