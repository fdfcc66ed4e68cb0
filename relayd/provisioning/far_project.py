"""This module gives a new machine its project folder, with the code of the machine that adds it."""

import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from relayd.store.node import Node
from relayd.system.paths import is_inside, same_path
from relayd.tasks.bundles import bundle_size
from relayd.tasks.checkouts import current_branch, is_checkout
from relayd.tasks.git import quiet_git
from relayd.tasks.repositories import shallow_commits
from relayd.tasks.send_setting import sends_code
from relayd.teams.directory import projects, team_names
from relayd_auth.errors import BadInput, Refused

MAX_SEED_BYTES = 32 * 1024 * 1024


class ProjectSeed(msgspec.Struct):
    """A seed is what makes a folder a clone. With no bundle, it makes an empty repository."""

    bundle: bytes | None = None
    branch: str | None = None


def far_path(given: str, cwd: str | None) -> str:
    """The local shell has expanded any ~, so a path in this home means the same in that one."""
    if not given.strip():
        raise BadInput("--project is empty.", "Name a folder on that machine, such as ~/shop.")
    if given.split("/")[0] in (".", ".."):
        given = os.path.normpath(os.path.join(cwd or "/", given))
    home = os.path.expanduser("~")
    for each in (home, os.path.realpath(home)):
        if each != "/" and Path(given).is_relative_to(each):
            return str("~" / Path(given).relative_to(each))
    return str(Path(given) if given.startswith(("/", "~")) else "~" / Path(given))


def find_source(node: Node, team: bytes | None, path: str, cwd: str | None) -> str | None:
    """The clone here that the far folder stands for. An unrelated repository is never chosen."""
    roots = [root for root, owner in projects(node).items() if owner == team]
    nearby = [os.path.expanduser(path), *([cwd] if cwd else [])]
    free = [each for each in nearby if not any(is_inside(each, root) for root in projects(node))]
    named = [each for each in roots or free if os.path.basename(each) == os.path.basename(path)]
    candidates = named or (roots if len(roots) == 1 else [])
    return next(filter(is_checkout, candidates), None)


def make_seed(source: str) -> tuple[ProjectSeed, str | None]:
    """Return it, and why it holds no code, if so."""
    later = "A worker spawned with --task and --worktree still gets it."
    if not sends_code(source, "HEAD"):
        return ProjectSeed(), "relayd.sendCode is false. Fetch it there from your Git remote."
    if shallow_commits(source):
        return ProjectSeed(), f"{source} is a shallow clone. Fetch it there from your Git remote."
    if quiet_git(source, "rev-parse", "--show-prefix"):
        return ProjectSeed(), f"{source} is only a part of its repository. {later}"
    if bundle_size(source, "HEAD", ()) > MAX_SEED_BYTES:
        return ProjectSeed(), f"its history is over {MAX_SEED_BYTES >> 20} MiB. {later}"
    with tempfile.TemporaryDirectory(prefix="relayd-") as scratch:
        bundle = Path(scratch, "bundle")
        quiet_git(source, "bundle", "create", "--quiet", str(bundle), "HEAD")
        return ProjectSeed(bundle.read_bytes(), current_branch(source)), None


def check_folder(node: Node, team: bytes, path: str) -> str:
    """Return the real path, if it can be the team's project."""
    root, step = os.path.realpath(os.path.expanduser(path)), "Name another with --project."
    if is_inside(os.path.realpath(os.path.expanduser("~")), root):
        raise BadInput(f"{root} holds the whole account, so every agent would take a seat.", step)
    nearest = next(each for each in (Path(root), *Path(root).parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise BadInput(f"{nearest} is not a folder.", step)
    if not os.access(nearest, os.W_OK):
        raise BadInput(f"This account cannot write in {nearest}.", step)
    for known, owner in projects(node).items():
        if owner != team and same_path(known, root) and owner in team_names(node):
            raise Refused(f"{root} is a project of the team {team_names(node)[owner]}.", step)
    return root


def takes_code(root: str) -> bool:
    """Code goes only where it can overwrite nothing."""
    if not shutil.which("git"):
        return False
    names = os.listdir(root) if os.path.isdir(root) else []
    return not names or (names == [".git"] and not is_checkout(root))


def prepare_folder(root: str, seed: ProjectSeed | None, undo: ExitStack) -> str | None:
    """Make the folder, and a repository in it if there is a seed. Say what was made."""
    made, is_empty = None, takes_code(root)
    for folder in reversed((Path(root), *Path(root).parents)):
        if not folder.exists():
            folder.mkdir()
            undo.callback(_remove_if_empty, folder)
            made = "a new folder"
    if seed is None or not shutil.which("git") or (not is_empty and is_checkout(root)):
        return made
    if not os.path.lexists(repository := os.path.join(root, ".git")):
        undo.callback(shutil.rmtree, repository, ignore_errors=True)
        quiet_git(root, "init", "--quiet")
        made = "a new Git repository with no commit"
    if seed.bundle and is_empty:
        with tempfile.NamedTemporaryFile(prefix="relayd-") as file:
            Path(file.name).write_bytes(seed.bundle)
            quiet_git(root, "fetch", "--quiet", file.name, "HEAD")
        undo.callback(_remove_checked_out, root)
        quiet_git(root, "checkout", "--quiet", "-B", seed.branch or "main", "FETCH_HEAD")
        made = "a clone of yours"
    return made


def _remove_checked_out(root: str) -> None:
    quiet_git(root, "rm", "-rfq", "--ignore-unmatch", ".")
    quiet_git(root, "update-ref", "-d", "HEAD")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
