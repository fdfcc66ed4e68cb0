"""This module brings a task's commits into a repository, asking for more if no bundle fits."""

import time

import msgspec

from relayd.daemon.record import running_daemon
from relayd.files.attachments import Attachment
from relayd.files.demands import demand, is_demanded
from relayd.files.states import describe
from relayd.store.node import Node
from relayd.tasks import repositories
from relayd.tasks.bundles import keep_commit, read_bundle
from relayd.tasks.work import Work, answers_for, works_of
from relayd.tasks.work_answering import answer_requests
from relayd.tasks.work_events import MAX_COMMITS, Bundle, BundleRequested
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, Refused, TimedOut
from relayd_sync.files.store import FileStore

_POLL_S = 0.1
_STALL_S = 5.0  # with no progress for so long, the work's author is asked too


def obtain(node: Node, work: Work, folder: str, timeout: float | None) -> None:
    """Afterwards the commit is in the folder's repository, under a ref of relayd's own."""
    repositories.git_folder(folder)
    record = work.record
    if not repositories.has_commit(folder, record.commit):
        receiver = _WorkReceiver(node, work, folder)
        receiver.require_possible()
        receiver.run(timeout)
    keep_commit(folder, record.task, record.commit)


class _WorkReceiver:
    """A receiver reads bundles until the work is there. Earlier ones may supply what it needs."""

    def __init__(self, node: Node, work: Work, folder: str) -> None:
        self.node, self.work, self.folder = node, work, folder
        self.team, self.store = team_by_id(node, work.team), FileStore(node.home.files)
        self.author = self.team.node_name(work.author)
        works = works_of(node, work.record.task)
        others = [each for each in works if each != work and each.record.bundle]
        others.sort(key=lambda each: each.record.number, reverse=True)
        self.chain = [work, *(w for w in others if w.record.number <= work.record.number)]
        self.requests: dict[bytes, bytes] = {}  # by the work that each is for
        self.awaited: list[Attachment] = []
        self.stalled = False
        self.reads = 0

    def require_possible(self) -> None:
        record, folder = self.work.record, self.folder
        if record.bundle is None:
            raise Refused(
                f"The commits stay on {self.author}, where relayd.sendCode is false.",
                f"Get commit {record.commit[:12]} through a Git remote, and try again.",
            )
        can_tell = record.roots and not repositories.shallow_commits(folder)
        is_foreign = can_tell and not repositories.known_commits(folder, record.roots)
        if is_foreign and repositories.tips(folder):
            raise BadInput(
                f"{folder} is a different repository: it shares no commit with the task's work.",
                "Use a clone of the task's project.",
            )

    def run(self, timeout: float | None) -> None:
        started = changed = time.monotonic()
        seen = None
        while True:
            if seen != (seen := self._news()):  # Git is run only when something has changed.
                while self._read_one():
                    if repositories.has_commit(self.folder, self.work.record.commit):
                        return
            progress = [self.store.held_bytes(each.file) for each in self.awaited]
            time.sleep(_POLL_S)
            now = time.monotonic()
            if progress != [self.store.held_bytes(each.file) for each in self.awaited]:
                changed = now
            self.stalled = self.stalled or now - changed > _STALL_S
            if timeout is not None and now - started >= timeout:
                raise self._timed_out()

    def _news(self) -> object:
        answers = [len(answers_for(self.node, each)) for each in self.chain]
        here = [each for each in self.awaited if self.store.has(each.file.sha256)]
        return self.stalled, answers, here, len(self.awaited), self.reads

    def _bundles(self, work: Work) -> list[Bundle]:
        """Those made for other nodes may fit this one too."""
        given = [work.record.bundle, *(each.bundle for each in answers_for(self.node, work))]
        return [each for each in given if each]

    def _read_one(self) -> bool:
        """Read the newest bundle that fits and is here. If none is, ask for what would help."""
        self.awaited = []
        blocked = None  # the oldest work so far that no bundle fits
        for work in self.chain:
            if work is not self.work and repositories.has_commit(self.folder, work.record.commit):
                continue
            fitting = [b.file for b in self._bundles(work) if b.file and not self._lacks(b)]
            for each in fitting:
                if self.store.has(each.file.sha256):
                    self._read(work, each)
                    return True
            self.awaited += fitting if self.stalled else fitting[-1:]
            if fitting and not self.stalled:
                blocked = None
                break
            if not fitting and not self._refusal(work):
                blocked = work
        if refusal := self._refusal(self.work):
            if not self.awaited:
                cause = f"{self.author} cannot send commit {self.work.record.commit[:12]}."
                raise Refused(cause, refusal)
        elif self.stalled:
            self._ask(self.work)
        if blocked:
            self._ask(blocked)
        for each in self.awaited:
            if not is_demanded(self.node, each.file.sha256):
                demand(self.node, self.work.team, each.file)
        return False

    def _read(self, work: Work, bundle: Attachment) -> None:
        path = self.store.path(bundle.file.sha256)
        self.reads += 1
        try:
            read_bundle(self.folder, work.record.task, work.record.commit, path)
        except Refused:
            if work is self.work:
                raise
            self.chain.remove(work)  # The work itself may not depend on it.

    def _lacks(self, bundle: Bundle) -> set[str]:
        return set(bundle.needs) - set(repositories.known_commits(self.folder, bundle.needs))

    def _refusal(self, work: Work) -> str | None:
        """Only an answer to this attempt counts, since the cause of an older one may be mended."""
        if work.author not in self.team.members:
            return "That node has left the team. Get the commit through a Git remote."
        mine = self.requests.get(work.id)
        return next((a.refusal for a in answers_for(self.node, work) if a.request == mine), None)

    def _ask(self, work: Work) -> None:
        if work.id in self.requests:
            return
        self.team.require_membership()
        lacks = sorted({commit for each in self._bundles(work) for commit in self._lacks(each)})
        has = repositories.sample_history(self.folder, MAX_COMMITS)
        request = BundleRequested(work.id, tuple(has), tuple(lacks[:MAX_COMMITS]))
        waiting = self.node.db.value(
            "SELECT id FROM bundle_requests WHERE asked = ? AND NOT answered AND asker = ?"
            " AND request = ?",
            *(work.author, self.node.me, msgspec.msgpack.encode(request)),
        )
        self.requests[work.id] = waiting or self.node.record(work.team, request).id
        if work.author == self.node.me and not running_daemon(self.node.home):
            answer_requests(self.node)

    def _timed_out(self) -> TimedOut:
        asked = {self.team.node_name(w.author) for w in self.chain if w.id in self.requests}
        reasons = [f"waiting for {describe(self.node, each)}" for each in self.awaited[:3]]
        if asked:
            reasons.append(f"asked {', '.join(sorted(asked))} for history that this clone lacks")
        is_up = running_daemon(self.node.home)
        return TimedOut(
            f"Commit {self.work.record.commit[:12]} has not arrived: {'; '.join(reasons)}.",
            "It stays asked for. "
            + ("Try again once that node is reachable" if is_up else "Run `relayd up` and retry")
            + ", or after `git fetch`.",
        )
