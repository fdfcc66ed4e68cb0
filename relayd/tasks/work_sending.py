"""This module records a task's work, with a bundle of what the other nodes are thought to lack."""

import os
import tempfile
from collections.abc import Iterable

from relayd.common.names import short_id
from relayd.files.attachments import Attachment
from relayd.files.quota import require_room
from relayd.store.node import Node
from relayd.tasks import repositories
from relayd.tasks.bundles import bundle_size, keep_commit, write_bundle
from relayd.tasks.copied_files import without_copies
from relayd.tasks.diffs import diffstat
from relayd.tasks.send_setting import sends_code
from relayd.tasks.tables import load_folded, load_step
from relayd.tasks.work import Work, load_work, recent_work, works_of
from relayd.tasks.work_events import MAX_COMMITS, Bundle, WorkKind, WorkRecorded
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, TooLarge
from relayd_sync.files.reference import MAX_FILE_BYTES
from relayd_sync.files.store import FileStore

_REPOSITORIES = "repositories_with_work"
_SMALL_HISTORY_BYTES = 256 * 1024  # sending this much is cheaper than being asked for it
_RECENT = 20


def publish(
    node: Node,
    team: bytes,
    task: bytes,
    folder: str,
    commit: str,
    kind: WorkKind,
    by: str,
    *,
    to: Iterable[bytes] | None = None,
    branch: str | None = None,
    claim: bytes | None = None,
) -> Work:
    """Record the commit, or the one made from it without copied files. Repeating it is harmless.

    Work ranks by its `claim`, so that a late checkpoint does not displace a later holder's work.
    """
    if not (resolved := repositories.resolve(folder, commit)):
        raise BadInput(f"There is no commit {commit!r} in {folder}.", "Name one that is there.")
    commit, earlier = without_copies(folder, resolved, task), works_of(node, task)
    members = team_by_id(node, team).members.keys() - {node.me}
    nodes = members & set(_interested(node, task, kind, earlier, members) if to is None else to)
    folded, sends = load_folded(node, task), sends_code(folder, commit)
    assert folded
    claim = claim or folded.last[1]
    _keep(node, folder, task, commit)
    for each in earlier:
        old = each.record
        same = (each.author, old.commit, old.occasion, old.claim) == (node.me, commit, kind, claim)
        if same and nodes <= set(old.to) and sends == bool(old.bundle):
            return each
    base = commit if kind == "base" else _base(folder, commit, earlier)
    bundle = None
    if sends:
        held = _guess_held(node, team, folder, commit, base, earlier, nodes)
        bundle = store_bundle(node, folder, task, commit, held)
    record = WorkRecorded(
        task=task,
        claim=claim,
        number=min(1 + max((each.record.number for each in earlier), default=-1), 2**53),
        occasion=kind,
        by=by,
        commit=commit,
        base=base,
        branch=branch and os.fsencode(branch).decode(errors="replace")[:1000],
        diffstat=None if kind == "base" else diffstat(folder, base, commit),
        roots=tuple(repositories.root_commits(folder, commit)[-_RECENT:]),
        submodules=repositories.has_submodules(folder, commit),
        lfs=repositories.uses_lfs(folder, commit),
        bundle=bundle,
        to=tuple(sorted(nodes)),
    )
    return load_work(node, node.record(team, record).id)


def _interested(
    node: Node, task: bytes, kind: WorkKind, earlier: list[Work], members: set[bytes]
) -> Iterable[bytes]:
    """Any node may take up unfinished work, perhaps while this one is asleep."""
    if kind in ("handover", "checkpoint"):
        return members
    return [load_step(node, task).node, *(each.author for each in earlier)]


def _keep(node: Node, folder: str, task: bytes, commit: str) -> None:
    """Another node may ask for the commit after its worktree is gone."""
    keep_commit(folder, task, commit)
    found = os.fsencode(repositories.main_checkout(folder))
    with node.transaction():
        if found not in (known := node.setting(_REPOSITORIES, list[bytes], [])):
            node.set_setting(_REPOSITORIES, [*filter(os.path.isdir, known), found])


def repositories_with_work(node: Node) -> list[str]:
    known = node.setting(_REPOSITORIES, list[bytes], [])
    return [os.fsdecode(each) for each in known if os.path.isdir(each)]


def _base(folder: str, commit: str, earlier: list[Work]) -> str | None:
    """Where the task's own commits begin, which a rebase or a merge of the main line moves."""
    started = repositories.known_commits(folder, filter(None, (w.record.base for w in earlier)))
    main_lines = repositories.main_lines(folder, "--no-contains", commit)
    others = [*started, *main_lines] or repositories.tips(folder, "--remotes")[:MAX_COMMITS]
    # With nothing else to go by, the work is the last commit.
    return repositories.merge_base(folder, commit, *others) or repositories.resolve(
        folder, f"{commit}^"
    )


def _guess_held(
    node: Node,
    team: bytes,
    folder: str,
    commit: str,
    base: str | None,
    earlier: list[Work],
    nodes: set[bytes],
) -> list[str]:
    """Return commits that each of the nodes probably has, or has been sent."""
    held: list[str] = []
    for each in earlier:
        if bundle := each.record.bundle:
            was_sent = nodes <= {each.author, *each.record.to}
            held += [each.record.commit] if was_sent else bundle.needs
    if len(nodes) == 1:
        held += [each.record.commit for each in recent_work(node, team, min(nodes), _RECENT)]
    # Once a task is under way, this clone's remotes say little about the clones of others.
    if not earlier or not repositories.known_commits(folder, held):
        held += repositories.tips(folder, "--remotes")
    held = repositories.known_commits(folder, held)
    if not held and base and bundle_size(folder, commit, ()) > _SMALL_HISTORY_BYTES:
        return [base]
    return held


def store_bundle(node: Node, folder: str, task: bytes, commit: str, held: list[str]) -> Bundle:
    if (size := bundle_size(folder, commit, held)) > MAX_FILE_BYTES:
        raise TooLarge("The commits take more than 1 GiB.", "Share them through a Git remote.")
    require_room(node, size)
    with tempfile.TemporaryDirectory(prefix="relayd-") as scratch:
        path = os.path.join(scratch, f"task-{short_id(task)}-{commit[:12]}.bundle")
        needs = tuple(write_bundle(folder, task, commit, held, path)[:MAX_COMMITS])
        if not os.path.exists(path):
            return Bundle(None, needs)
        ref = FileStore(node.home.files).add_path(path)
    return Bundle(Attachment(os.path.basename(path), ref), needs)
