"""This module takes back what relayd put on this account, and deletes the home if asked."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from relayd.common.home import Home
from relayd.common.text import join_words
from relayd.daemon import lifecycle, service
from relayd.seats.caller import Caller, refuse_agents
from relayd.setup.operations import run_setup
from relayd.store.node import Node
from relayd.system.builds import remove_builds
from relayd.system.paths import is_inside
from relayd.tasks import worktrees
from relayd.tasks.git import git
from relayd.uninstalling.survey import HomeSurvey, survey
from relayd.upgrades import old_commands
from relayd_auth.errors import Refused, RelaydError
from relayd_auth.files import write_atomically

_DEDICATED_KEY = re.compile(rb'restrict,command=".* tunnel" \S+ \S+ relayd-([0-9a-f]{12})\s*')


class Uninstalled(msgspec.Struct):
    """This says what was taken back, and what is left."""

    home: str
    found: HomeSurvey
    removed: list[str] = []
    failures: list[str] = []
    warnings: list[str] = []
    data_kept: bool = False
    program_removed: bool = False


def uninstall(
    home: Home, caller: Caller, *, delete_data: bool, force: bool, confirm: Callable[[], None]
) -> Uninstalled:
    """A step that fails does not stop the next, but the data and the program then stay."""
    done, peers = Uninstalled(home.path, HomeSurvey()), set()
    has_node = os.path.exists(home.key) or os.path.exists(home.store)
    if node := _open(home, done) if has_node else None:
        with closing(node):
            refuse_agents(node, caller, "uninstall relayd")
            done.found = survey(node)
            peers = {key.hex()[:12] for key in node.db.column("SELECT key FROM members")}
    elif caller.conversations:
        raise Refused("An agent may not uninstall relayd.", "Leave this to a person.")
    if delete_data := delete_data and has_node:
        _require_deletable(home, done, force)
        confirm()
    steps = [
        _remove_setup(home, done),
        _remove_daemon(home),
        _remove_dedicated_keys(peers),
    ]
    for step in steps:
        _attempt(step, done)
    if delete_data and not done.failures:
        _attempt(_remove_home(home), done)
    done.data_kept = os.path.exists(home.key)
    if not done.failures:
        _attempt(old_commands.restore(), done)
    if not done.failures:
        builds = remove_builds()  # This comes last, since it may be the code that runs.
        done.removed += builds
        done.program_removed = bool(builds)
    return done


def _open(home: Home, done: Uninstalled) -> Node | None:
    """A damaged store must not stand in the way."""
    try:
        return Node.open(home)
    except RelaydError as error:
        done.warnings.append(f"Agents, worktrees and keys were not checked. {error.cause}")
        return None


def _attempt(step: Iterator[str], done: Uninstalled) -> None:
    try:
        for removed in step:
            done.removed.append(removed)
    except RelaydError as error:
        done.failures.append(f"{error.cause} {error.next_step}".strip())
    except OSError as error:
        done.failures.append(f"{error.filename} cannot be changed: {error.strerror}.")


def _require_deletable(home: Home, done: Uninstalled, force: bool) -> None:
    real, found = os.path.realpath(home.path), done.found
    if found.projects_inside or is_inside(os.path.realpath(Path.home()), real):
        held = join_words(found.projects_inside) if found.projects_inside else "your own files"
        raise Refused(
            f"Nothing was removed: {home.path} also holds {held}.",
            "Leave out --delete-data, and delete what you do not need by hand.",
        )
    reasons = [
        *(f"The agent of {each.seat} is running, as process {each.pid}." for each in found.agents),
        *(f"{each.path} is kept: {each.keeps}." for each in found.unsaved_worktrees),
        *done.warnings,
    ]
    if reasons and not force:
        raise Refused(
            "\n".join(["Nothing was removed.", *reasons]),
            "End the agents and save the work, or add --force to delete the data anyway.",
        )


def _remove_setup(home: Home, done: Uninstalled) -> Iterator[str]:
    plan, advice = run_setup(home, "remove", (), {})
    done.warnings += advice
    done.warnings += [f"{s.path} stays, since you have edited it." for s in plan.steps if s.edited]
    for change in plan.changes:
        yield str(change.path) if change.action == "delete" else f"its entries in {change.path}"


def _remove_daemon(home: Home) -> Iterator[str]:
    if os.path.isdir(home.path):
        if lifecycle.stop(home):
            yield "the running daemon"
        if service.uninstall(home):
            yield "the service"


def _remove_dedicated_keys(peers: set[str]) -> Iterator[str]:
    """Only those of this node's peers go, since another home may share the account."""
    path = Path(os.path.realpath(Path.home() / ".ssh" / "authorized_keys"))
    if not (peers and path.exists()):
        return
    lines = path.read_bytes().splitlines(keepends=True)
    matches = zip(lines, map(_DEDICATED_KEY.fullmatch, lines), strict=True)
    kept = [line for line, match in matches if not (match and match[1].decode() in peers)]
    if kept != lines:
        write_atomically(str(path), b"".join(kept))
        yield f"its dedicated keys in {path}"


def _remove_home(home: Home) -> Iterator[str]:
    # Git is told first, or the projects would go on listing these worktrees.
    with suppress(RelaydError), closing(Node.open(home)) as node:
        for each in list(worktrees.list_worktrees(node)):
            with suppress(RelaydError):
                git(each.path, "worktree", "remove", "--force", "--force", each.path)
    shutil.rmtree(os.path.realpath(home.path))
    Path(home.path).unlink(missing_ok=True)  # It may have been a link.
    yield home.path
