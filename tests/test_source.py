"""These rules keep the source easy to find one's way in. import-linter holds the layers."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick

ROOT = Path(__file__).parents[1]
PACKAGES = ("auth/relayd_auth", "sync/relayd_sync", "relayd", "api/relayd_api", "cli/relayd_cli")

# The sync package lies below relayd/system, so it cannot use it.
MAY_DIFFER_BY_SYSTEM = ("relayd/system/", "sync/relayd_sync/transport/failures.py")
SYSTEM_SPECIFIC = re.compile(
    r"sys\.platform|os\.name\b|import platform|from platform |from sys import .*platform|sysname"
    r"|/proc\b|darwin|launchd|launchctl|systemd|systemctl|osascript|notify-send"
    r"|PEERCRED|PEERPID|F_FULLFSYNC|CLOCK_BOOTTIME"
)


@pytest.fixture(scope="module")
def sources():
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("*.py")]
    assert len(files) > 100
    return {str(file.relative_to(ROOT)): file.read_text("utf-8") for file in files}


def code_of(source):
    """Return the source without its comments, docstrings and help texts."""
    bare = ast.parse(source)
    for node in ast.walk(bare):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(bare)


def test_each_module_starts_with_a_docstring(sources):
    assert [path for path, source in sources.items() if not re.match(r'r?"""\S', source)] == []


def test_no_two_types_share_a_name(sources):
    places = defaultdict(list)
    for path, source in sources.items():
        for name in re.findall(r"^class _?(\w+)[(:]", source, re.MULTILINE):
            places[name].append(path)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_what_differs_between_systems_is_in_one_place(sources):
    found = {
        path: match[0]
        for path, source in sources.items()
        if SYSTEM_SPECIFIC.search(source) and (match := SYSTEM_SPECIFIC.search(code_of(source)))
    }
    assert "relayd/system/desktop.py" in found
    assert {p: word for p, word in found.items() if not p.startswith(MAY_DIFFER_BY_SYSTEM)} == {}
