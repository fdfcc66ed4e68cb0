"""The manual's links, anchors and source paths lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
FOLDERS = "api|auth|bench|cli|deploy|docs|examples|relayd|scripts|sync|tests|\\.github"
# A path is one that starts in a folder of the repository. NAME and the like stand for any name.
SOURCE_PATH = re.compile(rf"(?<![\w./~$-])(?:{FOLDERS})/[\w./@-]*")
PLACEHOLDER = re.compile(r"\b(?:NAME|AREA|N)\b")
NOT_SOURCE = ("relayd/task-ID",)  # This is a Git branch.


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """GitHub makes a heading's anchor by dropping punctuation and joining the words with dashes."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_to_a_file_and_a_heading():
    links = [
        (page, path, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page))
    ]
    broken = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {path}#{anchor}")
    assert links and broken == []


def test_every_source_path_exists():
    paths = [
        (page, path.rstrip("."))
        for page in PAGES
        for path in SOURCE_PATH.findall(page.read_text())
        if path not in NOT_SOURCE
    ]
    missing = [
        f"{page.name}: {path}"
        for page, path in paths
        if not any(ROOT.glob(PLACEHOLDER.sub("*", path)))
    ]
    assert paths and missing == []


def test_the_map_lists_the_folders_in_the_order_of_their_layers():
    linter = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    [layers] = [each["layers"] for each in linter["contracts"] if "containers" in each]
    listed = re.findall(r"^\| `(\w+)` \|", prose(ROOT / "CONTRIBUTING.md"), flags=re.M)
    assert listed == [name for name in layers if (ROOT / "relayd" / name).is_dir()]
