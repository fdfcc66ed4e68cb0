"""Setup edits Hermes's config.yaml and leaves every line of the user's as it is."""

import pytest
import yaml

from relayd.common.home import Home
from relayd.harnesses.hermes.setup import HermesSetup
from relayd.setup.apply import apply_plan
from relayd.setup.plan import plan_setup
from relayd.setup.targets import SetupTarget
from relayd_auth.errors import BadInput

pytestmark = pytest.mark.quick
LAYOUTS = {
    "empty": "",
    "only comments": "# Nothing yet.\n\n# model: x\n",
    "as Hermes writes it": "model:\n  default: m\nplugins:\n  enabled:\n  - mine\nz: null\n",
    "by hand": (
        "---\n# Mine.\nmodel:   {default: 'm',  x: off}   # aligned\n\n"
        "mcp_servers:\n    other:\n        command: x\n        args:\n        - a\n\n"
        "# Plugins.\nplugins:\n    enabled:\n      - mine  # keep\n\n# The end.\n"
        "note: a long text\n  that is folded\nstyle: |\n  # no comment\n  日本語\n"
    ),
    "anchors": "base: &base\n  a: 1\nother:\n  <<: *base\n",
    "Windows": "\ufeffmodel: m\r\n# Note.\r\nplugins:\r\n  enabled:\r\n    - mine\r\n",
}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    return tmp_path / "config.yaml"


def set_up(config, **how):
    home = Home(str(config.parent / "home"))
    plan = plan_setup(home, [SetupTarget("hermes", "Hermes", (), HermesSetup())], **how)
    apply_plan(home, plan)
    return plan.changes


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_lines_are_only_added_and_go_again_after_the_user_has_edited(config, text):
    config.write_bytes(text.encode())
    set_up(config)
    written = config.read_bytes().decode()
    remaining = iter(written.splitlines(keepends=True))
    assert all(line in remaining for line in text.splitlines(keepends=True)), written
    settings = yaml.safe_load(written)
    assert "relayd" in settings["plugins"]["enabled"]
    assert "mcp" in settings["mcp_servers"]["relayd"]["args"]
    assert not set_up(config)

    later = "# Later.\nlater:   1\n".replace("\n", "\r\n" if "\r" in text else "\n")
    config.write_bytes((written + later).encode())
    set_up(config, remove=True)
    assert config.read_bytes().decode() == text + later


@pytest.mark.parametrize(
    "text",
    [
        "mcp_servers:\nplugins:\n  enabled:",
        "model: x\nplugins: null\n",
        "plugins: {enabled: []}\nmcp_servers: {}\n",
    ],
)
def test_blank_and_inline_tables_are_filled(config, text):
    config.write_text(text)
    set_up(config)
    settings = yaml.safe_load(config.read_text())
    assert settings["plugins"] == {"enabled": ["relayd"]} and "relayd" in settings["mcp_servers"]
    set_up(config, remove=True)
    assert config.read_text() == text


@pytest.mark.parametrize("text", ["a: [1", "- a list", "plugins: 3"])
def test_a_file_that_cannot_be_used_is_named_and_left(config, text):
    config.write_text(text)
    with pytest.raises(BadInput, match=r"config\.yaml cannot be used"):
        set_up(config)
    assert list(config.parent.iterdir()) == [config] and config.read_text() == text


def test_the_active_profile_is_set_up_and_a_disabled_plugin_is_reported(config):
    config.with_name("active_profile").write_text("work\n")
    profile = config.parent / "profiles/work"
    profile.mkdir(parents=True)
    (profile / "config.yaml").write_text("plugins:\n  disabled: [relayd]\n")
    set_up(config)
    assert (profile / "plugins/relayd/__init__.py").exists() and not config.exists()
    assert ["disabled" in problem.what for problem in HermesSetup().problems()] == [True]
