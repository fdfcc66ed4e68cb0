"""This module reads a task's commits and diff for a reader, and changes no clone of the user's."""

import tempfile
import threading
from contextlib import suppress

import msgspec

from relayd.store.node import Node
from relayd.tasks import repositories
from relayd.tasks.bundles import read_bundle
from relayd.tasks.diffs import FileDiff, file_diffs, readable
from relayd.tasks.git import quiet_git
from relayd.tasks.work import Work, answers_for, works_of
from relayd.tasks.work_events import WorkRecorded
from relayd.tasks.work_receiving import obtain
from relayd.tasks.work_sending import repositories_with_work
from relayd.teams.directory import projects
from relayd_auth.errors import RelaydError
from relayd_sync.files.store import FileStore

_MAX_COMMITS = 100
_REMEMBERED = 16


class CommitSummary(msgspec.Struct, frozen=True):
    id: str
    author: str
    subject: str


class WorkChanges(msgspec.Struct, frozen=True):
    """This is what a record of work changed since its base, as far as a reader can take it in."""

    commits: list[CommitSummary]  # the newest first
    earlier_commits: int
    files: list[FileDiff]


def _read(folder: str, record: WorkRecorded) -> WorkChanges:
    span = (record.commit, *([f"^{record.base}"] if record.base else []), "--")
    form = ("--format=%H%x00%<(80,trunc)%an%x00%<(200,trunc)%s", "--encoding=UTF-8")
    listed = readable(quiet_git(folder, "rev-list", f"--max-count={_MAX_COMMITS}", *form, *span))
    rows = [line.split("\0", 2) for line in listed.split("\n") if "\0" in line]
    return WorkChanges(
        [CommitSummary(*map(str.strip, row)) for row in rows],
        int(quiet_git(folder, "rev-list", "--count", *span)) - len(rows),
        file_diffs(folder, record.base, record.commit),
    )


def _clones(node: Node, work: Work) -> list[str]:
    """Those that may be of the work's project. A shallow clone does not know its first commit."""
    record, found = work.record, []
    signs = [record.commit, *record.roots, *filter(None, [record.base])]
    for folder in dict.fromkeys([*repositories_with_work(node), *projects(node)]):
        with suppress(RelaydError):  # A project need not be a repository.
            if repositories.known_commits(folder, signs):
                found.append(repositories.main_checkout(folder))
    return found


def _held_bundles(node: Node, work: Work) -> list[tuple[str, tuple[str, ...], str]]:
    """The commit, the needs and the path of each of the task's bundles here, the oldest first."""
    store = FileStore(node.home.files)
    return [
        (each.record.commit, bundle.needs, store.path(bundle.file.file.sha256))
        for each in sorted(works_of(node, work.record.task), key=lambda w: w.record.number)
        for bundle in (each.record.bundle, *(a.bundle for a in answers_for(node, each)))
        if bundle and bundle.file and store.has(bundle.file.file.sha256)
    ]


def _unpack(node: Node, work: Work, folder: str) -> bool:
    """Read the bundles that are here and fit. Return whether they gave the work's commit."""
    held, wanted = _held_bundles(node, work), work.record.commit
    for commit, needs, path in [*(each for each in held if each[0] == wanted), *held]:
        known = repositories.known_commits(folder, [commit, *needs])
        if commit not in known and set(needs) <= set(known):
            read_bundle(folder, work.record.task, commit, path)
            if commit == wanted:
                break
    return repositories.has_commit(folder, wanted)


def _load(node: Node, work: Work, timeout: float | None) -> WorkChanges | None:
    record, clones = work.record, _clones(node, work)
    for folder in clones:
        if repositories.has_commit(folder, record.commit):
            return _read(folder, record)
    with tempfile.TemporaryDirectory(prefix="relayd-") as scratch:
        if clones:
            quiet_git(scratch, "clone", "--mirror", "--shared", "--template=", "--", clones[0], ".")
        else:
            hashing = "sha1" if len(record.commit) == 40 else "sha256"
            quiet_git(scratch, "init", "--bare", "--template=", f"--object-format={hashing}")
        if not _unpack(node, work, scratch):
            if timeout is None:
                return None
            obtain(node, work, scratch, timeout)
        return _read(scratch, record)


class ChangesCache:
    """A page is drawn again and again, so Git runs only for new work, or when a bundle arrives."""

    def __init__(self) -> None:
        self._seen: dict[bytes, tuple[int, WorkChanges | str]] = {}
        self._lock = threading.Lock()

    def look(self, node: Node, work: Work) -> WorkChanges | str:
        """The changes, or why they cannot be shown. No other node is asked."""
        held, found = self._seen.get(work.id, (-1, ""))
        if isinstance(found, str) and held != (held := len(_held_bundles(node, work))):
            try:
                found = _load(node, work, None) or "The commits are not on this node."
            except RelaydError as error:
                found = f"{error.cause} {error.next_step}"
            except OSError as error:  # Git is optional.
                found = f"Git could not be run: {error.strerror}."
            self._keep(work, held, found)
        return found

    def fetch(self, node: Node, work: Work, timeout: float) -> None:
        """Ask the work's author for what this node lacks, and wait for it."""
        if found := _load(node, work, timeout):
            self._keep(work, 0, found)

    def _keep(self, work: Work, held: int, found: WorkChanges | str) -> None:
        with self._lock:
            self._seen[work.id] = held, found
            if len(self._seen) > _REMEMBERED:
                del self._seen[next(iter(self._seen))]
