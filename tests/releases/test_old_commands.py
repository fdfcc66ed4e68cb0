"""What `peer upgrade` does to an earlier installation is one account's, and can be taken back."""

import os
from types import SimpleNamespace

import pytest

from relayd.links.installer import Installer
from relayd.store.node import STORE_VERSION
from relayd.system import builds
from relayd.upgrades import old_commands
from relayd_auth.errors import Refused

ENTRY_POINT = "from relayd_cli.entry import main\n"


def test_uninstall_puts_back_the_commands_that_an_upgrade_changed(solo, monkeypatch):
    monkeypatch.setenv("HOME", str(solo.folder))
    builds.builds_folder().mkdir(parents=True)
    commands = [solo.folder / name / "relayd" for name in ("it's old", "installed again", "gone")]
    for command in commands:
        command.parent.mkdir()
        command.write_text(ENTRY_POINT)
        old_commands.redirect(str(command), "/new/relayd")
    old, again, gone = commands
    again.write_text(f"{ENTRY_POINT}# newer\n")
    gone.unlink()
    assert old_commands.leads_here(str(old))
    monkeypatch.setenv("HOME", str(solo.folder / "another account"))
    assert not old_commands.leads_here(str(old))

    solo.run("uninstall")

    assert [os.listdir(each.parent) for each in commands] == [["relayd"], ["relayd"], []]
    assert old.read_text() == ENTRY_POINT and "newer" in again.read_text()
    assert not builds.builds_folder().exists()


def test_an_earlier_release_does_not_bar_installing_once_the_store_is_upgraded(solo, monkeypatch):
    def check(home):
        monkeypatch.setenv("RELAYD_HOME", home)
        installer = Installer(SimpleNamespace(destination="server"), print)
        installer.account = SimpleNamespace(
            build=None,
            version=None,
            other_version="0.1.0",
            store_version=builds._ask_store("PRAGMA user_version"),
        )
        installer._require_same_version()

    with solo.open() as node:  # As after a migration, the version is only in the write-ahead log.
        node.db.run("PRAGMA user_version=1")
        node.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        node.db.run(f"PRAGMA user_version={STORE_VERSION}")
        check(solo.home.path)
    with pytest.raises(Refused, match=r"has relayd 0\.1\.0"):
        check(str(solo.folder / "no home"))
