"""Settings that hold comments keep them, whatever is added or removed."""

import json
import random

import pytest

from relayd.harness_api.jsonc import JSONC

pytestmark = pytest.mark.quick
SETTINGS = """// Mine.
{
\t"url": "http://a/*b*/\\"", // not a comment, this one is
\t"hooks": { /* mine too */
\t\t"AfterAgent": [{"hooks": [{"type": "command", "command": "true"}]}] // last
\t}
}
"""


def random_value(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice([None, 2, "//", '"/*', ", :", "é"])
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if rng.random() < 0.5 else dict(zip(rng.sample("abcd", 4), items, strict=False))


def test_any_change_gives_the_wanted_settings():
    rng = random.Random(1)
    for _ in range(400):
        old, new = ({"a": random_value(rng, 3), rng.choice("bc"): 5} for _ in range(2))
        text = json.dumps(old, indent=rng.choice([None, 1]))
        text = text.replace("\n", rng.choice([" // ,]\n", "\n/* }, */"])) + "// end"

        def change(tree, new=new):
            tree.clear()
            tree.update(new)

        assert JSONC.parse(JSONC.rewrite(text.encode(), change)) == new


@pytest.mark.parametrize("text", [SETTINGS, SETTINGS.replace("\n", "\r\n"), "\ufeff// Only this."])
def test_setup_keeps_comments_and_later_edits(fleet, text):
    machine = fleet.machine("a")
    path = machine.folder / ".gemini/settings.json"
    path.parent.mkdir()
    path.write_bytes(text.encode())
    machine.run("setup", "--apply", "--harness", "gemini")
    assert JSONC.read(path)["hooks"]["AfterAgent"][-1]["hooks"][0]["name"] == "relayd"
    path.write_bytes(path.read_bytes() + b"/* later */")
    machine.run("setup", "--remove", "--harness", "gemini")
    left = path.read_bytes().decode().removesuffix("/* later */")
    assert left == text or (left.startswith(text) and JSONC.read(path) == {} and "{" not in text)
    assert path.read_bytes().endswith(b"/* later */")


def test_a_fault_is_named_at_its_place():
    with pytest.raises(ValueError, match="line 2 column 14"):
        JSONC.parse(b'{ // fine\n/* a */ "a": oops}')
