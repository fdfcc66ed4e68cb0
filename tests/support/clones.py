"""Git repositories for machines that have separate clones of a project, and no common remote."""

import os
import subprocess

from tests.support.processes import program


def git(folder, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    argv = [program("git"), "-C", folder, *who, *arguments]
    env = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    return subprocess.run(argv, check=True, capture_output=True, text=True, env=env).stdout.strip()


def commit(folder, name):
    (folder / name).write_text(name)
    git(folder, "add", name)
    git(folder, "commit", "-qm", f"Add {name}")
    return git(folder, "rev-parse", "HEAD")


def files(folder, revision="HEAD"):
    return set(git(folder, "ls-tree", "-r", "--name-only", revision).split()) - {".gitignore"}


def give_clones(*machines):
    first = machines[0].folder / "shop"
    git(machines[0].folder, "init", "-qb", "main", first)
    (first / ".gitignore").write_text("*.log\n")
    git(first, "add", ".")
    git(first, "commit", "-qm", "Begin")
    for machine in machines:
        machine.clone = machine.folder / "shop"
        if machine.clone != first:
            git(machine.folder, "clone", "-q", first, machine.clone)
            git(machine.clone, "remote", "remove", "origin")
        machine.run("team", "create", "shop", "--project", machine.clone)
        with open(machine.home.config, "a") as config:
            config.write('\n[agent.shell]\nargv = ["sh"]\n')
        machine.run("policy", "add", "allow", "--op", "*", "--from", f"alice@{machines[0].name}")
