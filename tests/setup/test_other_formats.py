"""A harness may keep its settings in a format of its own, and load a folder as a plugin."""

import runpy

import yaml

from relayd.common.home import Home
from relayd.harness_api.settings_entries import ListItems, McpServerEntry
from relayd.harness_api.settings_files import SettingsFormat
from relayd.harness_api.setup import HarnessSetup, ManagedFile, MergedFile
from relayd.setup.apply import apply_plan
from relayd.setup.plan import plan_setup
from relayd.setup.targets import SetupTarget

YAML = SettingsFormat(lambda text: yaml.safe_load(text) or {}, lambda _, __, tree: yaml.dump(tree))


def test_yaml_settings_and_a_python_plugin_are_added_and_removed(tmp_path):
    folder, template, home = tmp_path / "agent", tmp_path / "plugin.py", Home(str(tmp_path / "h"))
    config, plugin = folder / "config.yaml", folder / "plugins/relayd/__init__.py"

    class YamlSetup(HarnessSetup):
        def folder(self):
            return folder

        def files(self, installation, chosen):
            entries = [
                McpServerEntry("mcp_servers", installation, {}),
                ListItems(("plugins", "enabled"), ["relayd"], "plugin"),
            ]
            return [
                MergedFile(config, entries, format=YAML),
                ManagedFile(plugin, "plugin", installation.script(template, comment="#")),
            ]

    folder.mkdir()
    config.write_text("model: m\n")
    template.write_text("HOME = __RELAYD_HOME__\n")
    targets = [SetupTarget("agent", "Agent", (), YamlSetup())]
    apply_plan(home, plan_setup(home, targets))
    assert YAML.read(config)["mcp_servers"]["relayd"]["args"][-2:] == ["mcp", "--compact"]
    assert YAML.read(config)["plugins"] == {"enabled": ["relayd"]}
    assert runpy.run_path(str(plugin))["HOME"] == home.path
    assert not plan_setup(home, targets).changes

    config.write_text(config.read_text() + "later: true\n")
    apply_plan(home, plan_setup(home, targets, remove=True))
    assert YAML.read(config) == {"model": "m", "later": True}
    assert list(folder.iterdir()) == [config]
