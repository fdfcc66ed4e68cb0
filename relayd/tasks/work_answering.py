"""This module answers the nodes that a bundle did not fit with one made for what they have."""

from typing import TYPE_CHECKING

import msgspec

from relayd.common.text import one_line
from relayd.store.node import Node
from relayd.tasks import repositories
from relayd.tasks.bundles import work_ref
from relayd.tasks.own_node import in_thread
from relayd.tasks.send_setting import sends_code
from relayd.tasks.work import Work, load_work
from relayd.tasks.work_events import Bundle, BundleAnswered, BundleRequested
from relayd.tasks.work_sending import repositories_with_work, store_bundle
from relayd_auth.errors import NotFound, Refused, RelaydError

if TYPE_CHECKING:
    from relayd.daemon.runtime import Runtime

_GATHER_S = 0.2


def start_answering(runtime: "Runtime") -> None:
    async def step() -> None:
        if await runtime.store.read(_open_requests):
            await in_thread(runtime.home, answer_requests)

    runtime.jobs.start("bundling commits", step, on=runtime.store.changed, gather_s=_GATHER_S)


def _open_requests(node: Node) -> list[tuple[bytes, bytes]]:
    return node.db.rows(
        "SELECT id, request FROM bundle_requests r WHERE asked = ? AND NOT answered AND NOT EXISTS"
        " (SELECT 1 FROM members m WHERE m.team = r.team AND key IN (asked, asker)"
        " AND NOT is_member)",
        node.me,
    )


def answer_requests(node: Node) -> int:
    """Return how many there were."""
    found = _open_requests(node)
    for request_id, packed in found:
        request = msgspec.msgpack.decode(packed, type=BundleRequested)
        work = load_work(node, request.work)
        try:
            answer = BundleAnswered(request_id, _bundle_for(node, work, request))
        except (RelaydError, OSError) as error:
            said = f"{error} {error.next_step}" if isinstance(error, RelaydError) else str(error)
            refusal = one_line(said.encode(errors="replace").decode())[:1000]
            answer = BundleAnswered(request_id, refusal=refusal)
        node.record(work.team, answer)
    return len(found)


def _has_ref(folder: str, ref: str) -> bool:
    """A clone that is no longer a repository must not keep the others from being tried."""
    try:
        return bool(repositories.resolve(folder, ref))
    except RelaydError:
        return False


def _bundle_for(node: Node, work: Work, request: BundleRequested) -> Bundle:
    task, commit = work.record.task, work.record.commit
    holding = (
        each for each in repositories_with_work(node) if _has_ref(each, work_ref(task, commit))
    )
    if not (folder := next(holding, None)):
        raise NotFound("Its clone was moved or deleted.", "Hand the task over again from a clone.")
    if not (work.record.bundle and sends_code(folder, commit)):
        raise Refused("Its clone has relayd.sendCode set to false.", "Share it by a Git remote.")
    held = repositories.known_commits(folder, request.has)
    shallow = repositories.shallow_commits(folder)
    if held or not request.has:
        bundle = store_bundle(node, folder, task, commit, held)
        if not set(bundle.needs) & set(request.lacks):
            return bundle
    if shallow:
        raise Refused(
            "Its clone is shallow and lacks history that yours needs, or the repositories differ.",
            "Run `git fetch` in your clone, or `git fetch --unshallow` in that one.",
        )
    raise Refused(
        "Your clone is shallow, or is of a different repository.",
        "Run `git fetch --unshallow` in it, or use a clone of the task's project.",
    )
