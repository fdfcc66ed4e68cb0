"""This module makes a worktree ready for an agent, as this machine's `config.toml` says."""

import glob
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from relayd.common import config
from relayd.common.home import Home
from relayd.common.text import pluralize
from relayd.common.times import parse_duration
from relayd.system.paths import same_path
from relayd.tasks import copied_files
from relayd.tasks.git import git, git_environment
from relayd_auth.errors import BadInput, RelaydError

_MAX_FILES = 1000


class WorktreeSettings(config.ConfigSection, frozen=True):
    """These are under `[worktree.PROJECT]`, where a project is its folder's name or path."""

    copy: tuple[str, ...] = ()  # files, folders and shell patterns, from the project's folder
    run: tuple[str, ...] = ()
    timeout: str = "2m"

    def __post_init__(self) -> None:
        self.require_durations("timeout")


def worktree_settings(home: Home) -> dict[str, WorktreeSettings]:
    every = config.section(home, "worktree", dict[str, WorktreeSettings])
    for name, each in every.items():
        for pattern in each.copy:
            if pattern.startswith(("/", "~")) or ".." in Path(pattern).parts:
                raise BadInput(
                    f"{home.config}, under [worktree.{name}]: {pattern!r} is outside the project.",
                    "Give a path from the project's folder. It may be a link to the file.",
                )
    return every


def _settings_of(home: Home, project: str) -> WorktreeSettings:
    """A section that gives the whole path comes before one that gives only the name."""
    every = worktree_settings(home)
    for name in sorted(every, key=lambda name: "/" not in name):
        named = os.path.join(os.path.dirname(project), os.path.expanduser(name))
        if same_path(os.path.realpath(project), os.path.realpath(named)):
            return every[name]
    return WorktreeSettings()


def set_up(home: Home, project: str, folder: str, environment: Mapping[str, str]) -> list[str]:
    """`folder` is the project's place in the worktree. Return what to tell whoever asked."""
    chosen = _settings_of(home, project)
    try:
        said = list(_copy(chosen.copy, project, os.path.realpath(folder))) if chosen.copy else []
    except OSError as error:
        raise RelaydError(
            f"A file could not be copied into the worktree: {error}.", "Fix that, and spawn again."
        ) from None
    if chosen.run:
        own = Path(git(folder, "rev-parse", "--absolute-git-dir"))
        if not (done := own / "relayd-setup.done").exists():
            variables = git_environment(environment) | {"PWD": folder}
            _run(chosen, folder, variables, own / "relayd-setup.log")
            done.touch()
            said.append("the worktree's setup command ran")
    return said


def _copy(patterns: tuple[str, ...], project: str, folder: str) -> Iterator[str]:
    top, sources = git(folder, "rev-parse", "--show-toplevel"), {}
    for pattern in patterns:
        if not (names := list(_files_matching(pattern, project))):
            yield f"the project has no {pattern} to copy"
        for name in names:
            target = os.path.normpath(os.path.join(folder, name))
            if os.path.realpath(target) != target:  # Another node's commit may have made the link.
                yield f"{name} was not copied, as a link is in its way"
            elif not os.path.exists(target):
                sources[os.path.relpath(target, top)] = os.path.join(project, name)
    if len(sources) > _MAX_FILES:
        raise BadInput(
            f"{len(sources):,} files would go into the worktree; the limit is {_MAX_FILES:,}.",
            "Name fewer under [worktree] in config.toml, and let `run` make the rest.",
        )
    if not sources:
        return
    copied_files.record(top, sources)
    for name, source in sources.items():
        Path(top, name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, Path(top, name))
    yield f"{pluralize(len(sources), 'file')} copied into the worktree"


def _files_matching(pattern: str, project: str) -> Iterator[str]:
    for name in sorted(glob.glob(pattern, root_dir=project, recursive=True, include_hidden=True)):
        path = Path(project, name)
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            inside = file.relative_to(project)
            if file.is_file() and ".git" not in inside.parts:
                yield str(inside)


def _run(chosen: WorktreeSettings, folder: str, variables: dict[str, str], log: Path) -> None:
    """Its output stays on this machine, since it may show what the copied files hold."""
    seconds, (program, *arguments) = parse_duration(chosen.timeout), chosen.run
    try:
        with log.open("wb") as output:
            running = subprocess.Popen(
                [os.path.expanduser(program), *arguments],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        if not (code := running.wait(seconds)):
            return
        what = f"exited with {code}"
    except OSError as error:
        raise BadInput(
            f"The worktree's setup command, {program}, cannot be run: {error.strerror}.",
            'The owner corrects it in config.toml. It is a list of words, as in ["npm", "ci"].',
        ) from None
    except subprocess.TimeoutExpired:
        os.killpg(running.pid, signal.SIGKILL)
        running.wait()
        what = f"did not end within its timeout of {chosen.timeout}"
    raise RelaydError(
        f"The worktree's setup command, {program}, {what}. No agent was started.",
        f"Its output is in {log} on that machine. Fix that, and spawn again.",
    )
