import re
from pathlib import Path

import pytest

from relayd.common.home import Home
from relayd.terminals.screen import Screen
from relayd.wake import gate
from relayd_auth.errors import BadInput

pytestmark = pytest.mark.quick
SCREENS = Path(__file__).parents[1] / "fixtures/screens"
LIKE_CLAUDE = ("copilot", "hermes")  # They draw the same composer.
IDLE_TO_CLAUDE = ("copilot-idle", "copilot-busy", "hermes-idle", "hermes-model")


@pytest.fixture
def home():
    made = Home.from_environment()
    made.create()
    return made


@pytest.fixture
def samples():
    facts = r"(\S+) cursor x=(\d+) y=(\d+) .* title=(.*)"
    found = {
        name: Screen((SCREENS / f"{name}.ansi").read_text(), (int(x), int(y)), title)
        for name, x, y, title in re.findall(facts, (SCREENS / "cursors.txt").read_text())
    }
    assert found.keys() == {path.stem for path in SCREENS.glob("*.ansi")}
    return found


def state(home, screen, harness=None):
    return gate.read(screen, harness, gate.screen_rules(home)).state


def edited(screen, old, new, cursor=None):
    assert old in screen.ansi
    return Screen(screen.ansi.replace(old, new), cursor or screen.cursor, screen.title)


@pytest.mark.parametrize("harness_known", [True, False])
@pytest.mark.parametrize("cursor_known", [True, False])
def test_every_sample_is_read_rightly(home, samples, harness_known, cursor_known):
    for name, screen in samples.items():
        harness, shows = name.split("-")[:2]
        screen = screen if cursor_known else Screen(screen.ansi)
        reading = gate.read(screen, harness if harness_known else None, gate.screen_rules(home))
        expected = shows if shows in ("idle", "draft", "busy") else "dialog"
        assert (name, reading.state) == (name, expected)
        is_in_doubt = harness in LIKE_CLAUDE and not harness_known and reading.harness is None
        assert reading.harness == harness or is_in_doubt, name


def test_the_screen_of_another_harness_is_never_idle(home, samples):
    for name, screen in samples.items():
        for harness in {"claude", "codex", "opencode", "undescribed"} - {name.split("-")[0]}:
            if not (harness == "claude" and name in IDLE_TO_CLAUDE):
                assert state(home, screen, harness) != "idle", (name, harness)


def test_a_draft_is_one_wherever_the_cursor_is(home, samples):
    draft = samples["codex-draft"]
    assert state(home, edited(draft, "draft", "draft\n", (2, 29))) == "draft"
    assert state(home, edited(draft, "draft", "draft", (2, 28))) == "draft"
    assert state(home, edited(draft, "half typed draft", "", (5, 28))) == "draft"
    assert state(home, edited(draft, " half typed draft", "", (2, 28))) == "idle"


def test_colours_are_not_mistaken_for_dimness(home, samples):
    for colour in ("38;2;2;2;2", "38;5;2", "38:2::2:2:2", "2;22"):
        draft = edited(samples["codex-draft"], "half", f"\x1b[{colour}mhalf", (2, 28))
        assert state(home, draft) == "draft"


def test_opencode_in_true_colour_with_a_sidebar_or_in_shell_mode(home, samples):
    idle = samples["opencode-idle"]
    assert state(home, edited(idle, "38;5;8m", "38;2;92;99;112m")) == "idle"
    placeholder = re.search('Ask anything… ".*?"', idle.ansi)[0]
    assert state(home, edited(idle, placeholder, placeholder.ljust(82) + "LSP")) == "idle"
    assert state(home, edited(idle, "Build", "Shell")) == "dialog"


def test_an_agent_that_talks_of_dialogs_is_still_idle(home, samples):
    for words in ("Do you want to proceed?", "press esc to interrupt", "tab · esc to cancel"):
        assert state(home, edited(samples["claude-idle"], "mock answer", words)) == "idle"


def test_a_shell_under_an_old_composer_is_not_recognised(home, samples):
    idle = samples["claude-idle"]
    shell = edited(idle, "shortcuts", "\n$ ", (2, idle.cursor[1] + 3))
    assert state(home, shell) == "unrecognised"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("busy = ['(']", "not a regular"), ("composer = '>'", "needs a group"), ("bsy = []", "bsy")],
)
def test_a_bad_description_names_its_fault(home, setting, cause):
    Path(home.config).write_text(f"[harness.claude.screen]\n{setting}\n")
    with pytest.raises(BadInput, match=rf"\[harness.claude.screen\].*{cause}"):
        gate.screen_rules(home)
