"""This module limits which files the daemon reads for an agent, whose sandbox it is outside of."""

import os
import stat
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from relayd.files.settings import file_settings
from relayd.files.uploads import check_count, check_file, measure, unreadable
from relayd.seats.caller import Caller, binding_of
from relayd.store.node import Node
from relayd.system.paths import is_inside, open_without_links
from relayd.teams.directory import enclosing_project
from relayd_auth.errors import BadInput, Refused
from relayd_sync.files.reference import CHUNK_BYTES, FileRef
from relayd_sync.files.store import FileStore


class Confinement(NamedTuple):
    """A confinement holds the folders that one agent may attach files from."""

    folder: str  # where it works, and where a relative path starts
    own: list[str]
    allowed: list[str]  # by the owner
    home: str  # relayd's
    worktrees: str

    def room_needed(self, store: FileStore, paths: Sequence[str]) -> tuple[int, int]:
        """Check every path, so that a bad one is refused before any file is copied."""
        check_count(len(paths))
        files = (open(self._open(path), "rb") for path in dict.fromkeys(paths))  # noqa: SIM115
        return measure(store, files)

    def add(self, store: FileStore, path: str) -> FileRef:
        with open(self._open(path), "rb") as file:
            return store.add(iter(partial(file.read, CHUNK_BYTES), b""))

    def _open(self, path: str) -> int:
        try:
            real = os.path.realpath(os.path.join(self.folder, os.path.expanduser(path)))
            if not self._permits(real):
                raise Refused(
                    f"{path} is outside the folders that you may attach from. You work in "
                    f"{self.folder}.",
                    "Copy it there, or ask your user to add its folder to attach_from, under "
                    "[files] in relayd's config.toml.",
                )
            # A link that was put in the path since it was resolved makes this fail.
            descriptor = open_without_links(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except (OSError, ValueError) as error:
            raise unreadable(path, error) from None
        try:
            _check_plain_file(path, os.fstat(descriptor))
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

    def _permits(self, real: str) -> bool:
        if is_inside(real, self.home):
            roots = [*self.own, *self.allowed]
            return any(is_inside(real, r) and is_inside(r, self.worktrees) for r in roots)
        # An agent that was started in the user's home, or above it, has no project there.
        user_home = os.path.realpath(os.path.expanduser("~"))
        own = [root for root in self.own if root != "/"]
        if is_inside(real, user_home):
            own = [root for root in own if not is_inside(user_home, root)]
        return any(is_inside(real, root) for root in [*own, *self.allowed])


def _check_plain_file(path: str, status: os.stat_result) -> None:
    check_file(path, status)
    if not stat.S_ISREG(status.st_mode):
        raise BadInput(f"{path} is not a regular file.", "Save its content in one.")
    if status.st_nlink > 1:
        raise Refused(
            f"{path} is a hard link, so it may be a file from outside your project.",
            "Attach a copy of it.",
        )


def working_folder_of(node: Node, caller: Caller) -> str:
    """A seated agent's is the one that it had when it took its seat, whatever its caller says."""
    held = binding_of(node, caller)
    if folder := (held and held.folder) or caller.cwd:
        return folder
    raise Refused("relayd cannot tell which folder you work in.", "Start again in your project.")


def confinement_of(node: Node, caller: Caller) -> Confinement:
    # The agent's folders are not resolved again, since it may have put a link in their place.
    folder = working_folder_of(node, caller)
    project = enclosing_project(node, folder)
    own = [folder, project[0]] if project and is_inside(folder, project[0]) else [folder]
    named = map(os.path.expanduser, file_settings(node.home).attach_from)
    allowed = [os.path.realpath(each) for each in named]
    home, worktrees = map(os.path.realpath, (node.home.path, node.home.worktrees))
    return Confinement(folder, own, allowed, home, worktrees)
