import os
import pty
import shlex
import sys
from pathlib import Path

import pytest

from relayd.provisioning.far_project import far_path
from relayd.seats.caller import user_name
from tests.support.accounts import ssh_for
from tests.support.clones import commit, git
from tests.support.fleet import RELAYD
from tests.support.processes import eventually
from tests.support.sshd import Sshd, forget_logins

MANAGER = Path(__file__).parents[1] / "support" / "service_manager.py"


def server(fleet, name, *manager_state):
    """Its agent and its stand-in service manager are only on the interactive PATH."""
    machine = fleet.machine(name, init=False)
    for folder in (".local/bin", "tools", "manager"):
        (machine.folder / folder).mkdir(parents=True)
    (machine.folder / ".local/bin/relayd").symlink_to(RELAYD)
    scripts = {n: shlex.join([sys.executable, str(MANAGER), n]) for n in ("systemctl", "loginctl")}
    for each, command in (scripts | {"claude": "true"}).items():
        (machine.folder / "tools" / each).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (machine.folder / "tools" / each).chmod(0o755)
    for each in manager_state:
        (machine.folder / "manager" / each).touch()
    exports = 'export PATH="$HOME/tools:$PATH" CLAUDE_CONFIG_DIR="$HOME/elsewhere"'
    machine.sshd = Sshd(machine, f"case $- in *i*) {exports};; esac")
    (machine.folder / ".profile").write_text('. "$HOME/.bashrc"\n')
    config = machine.sshd.config
    config.write_text(config.read_text().replace("Host server", f"Host {name}"))
    machine.home.create()
    Path(machine.home.config).write_text('[agent.shell]\nargv = ["sh"]\n')
    return machine


def answering(machine, answer, *arguments):
    master, terminal = pty.openpty()
    redirect = ["/bin/sh", "-c", 'exec "$@" <"$0" 2>"$0"', os.ttyname(terminal)]
    os.write(master, answer)
    result = machine.spawn([*redirect, *machine.command, *arguments]).finish()
    shown = os.read(master, 65536).decode()
    os.close(master)
    os.close(terminal)
    return result.code, shown


@pytest.mark.quick
def test_a_path_in_this_home_means_the_same_in_the_other(monkeypatch):
    monkeypatch.setenv("HOME", "/Users/me")
    for given in ("/Users/me/src/shop", "~/src/shop/", "src/shop", ".", "../shop"):
        assert far_path(given, "/Users/me/src/shop") == "~/src/shop"
    assert far_path("/Users/meg/shop", None) == "/Users/meg/shop"


@pytest.mark.long
def test_one_command_makes_each_server_and_links_it_to_the_other(fleet):
    laptop, a, b = fleet.machine("laptop"), server(fleet, "a"), server(fleet, "b", "no-lingering")
    ssh, clone = ssh_for(fleet, a, b), laptop.folder / "shop"
    git(laptop.folder, "init", "-qb", "trunk", clone)
    head = commit(clone, "first")

    def add(name, project, *flags):
        forget_logins(laptop)
        everything = ("--setup", "--own", "--project", project)
        return "peer", "add", name, "--name", name, "--ssh", ssh, *everything, *flags

    code, shown = answering(laptop, b"n\n", *add("a", clone))
    assert code == 4 and f"a clone of {clone}" in shown and not a.sshd.connections()

    # A rule cannot be added to this file, which shows only after the project is made.
    Path(a.home.policy).write_text("rule = []\n")
    assert "Left on a: its relayd home" in laptop.run(*add("a", clone), code=2).err
    assert not (a.folder / "shop").exists() and not a.json("policy", "list")
    assert not a.json("team", "list")
    os.unlink(a.home.policy)

    first = laptop.json(*add("a", clone))
    assert first["state"] == "up" and not [w for w in first["warnings"] if "service" in w]
    assert git(a.folder / "shop", "rev-parse", "trunk") == head
    assert (a.folder / "shop/first").exists() and (a.folder / "manager/lingering").exists()
    assert "Prompt" in (a.folder / "elsewhere/settings.json").read_text()
    rules = {(rule["op"], rule["from"]) for rule in a.json("policy", "list")}
    assert rules == {(op, f"{user_name()}@laptop") for op in ("*", "approve", "answer", "instruct")}
    assert "Its daemon runs as a systemd service." in first["done"]

    # This folder is no clone, and this account may not linger.
    (b.folder / "shop").mkdir()
    (b.folder / "shop/notes").write_text("mine")
    warned = laptop.run(*add("b", "shop")).err
    assert "No service can run" in warned and "--link-servers" in warned
    assert sorted(os.listdir(b.folder / "shop")) == [".git", "notes"]
    task = laptop.as_person("task", "add", "Build", "--json").json()["id"]
    spawn = ("spawn", "shell", "--name", "worker", "--node", "b", "--task", task, "--worktree")
    assert head[:12] in laptop.as_person(*spawn, cwd=clone).out

    # At first, neither server's ssh works.
    keys = [each.sshd.authorized.read_text() for each in (a, b)]
    for each in (a, b):
        (each.folder / "tools/ssh").symlink_to("/bin/false")
        (each.folder / ".bashrc").write_text(f'export PATH="{each.folder}/tools:$PATH"')
    forget_logins(laptop)
    link = ("peer", "add", "b", "--link-servers")
    eventually(lambda: f"`relayd {' '.join(link)}` here" in laptop.run("status", code=None).out)
    assert "could not be linked" in laptop.run(*link).err
    assert [each.sshd.authorized.read_text() for each in (a, b)] == keys
    (b.folder / "tools/ssh").unlink()
    forget_logins(laptop)
    assert "b and a are linked" in laptop.run(*link).out
    assert a.sshd.authorized.read_text().removeprefix(keys[0]).startswith("restrict,command=")

    before = Path(a.home.policy).read_text(), a.json("service", "status"), b.sshd.connections()
    laptop.run(*add("a", clone, "--yes"))
    after = Path(a.home.policy).read_text(), a.json("service", "status"), b.sshd.connections()
    assert after == before

    laptop.run("down")
    a.run("seat", "add", "ann")
    a.send("ann", "worker", "while the laptop sleeps")
    eventually(lambda: "while the laptop sleeps" in b.bodies())
