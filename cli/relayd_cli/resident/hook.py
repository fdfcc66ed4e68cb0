"""The thin side of `relayd hook HARNESS EVENT`. Nothing that goes wrong here reaches the agent."""

from __future__ import annotations

import os
import sys

from relayd.home import Home
from relayd_cli.resident.client import ask

TYPE_CHECKING = False  # importing typing would slow every hook
if TYPE_CHECKING:
    from collections.abc import Callable

_PATIENCE_S = 5.0
_WAKES_CLAUDE = 2  # the exit code of an asyncRewake hook that has something to say
# Mail to tell of, a budget for a prompt to renew, or a new permission mode. A conversation that
# is not known may be any agent's. The mode is sought in the packed binding, to spare an import.
_WORK = """
SELECT 1 FROM bindings b LEFT JOIN conversations c ON c.id = ?1 ->> 'session_id'
WHERE ended IS NULL AND b.generation = coalesce(c.generation, b.generation) AND (
    EXISTS (SELECT 1 FROM mail_counts WHERE team = b.team AND seat = b.seat AND unnoticed)
    OR c.id IS NOT NULL AND (
        NOT instr(binding, CAST(?1 ->> 'permission_mode' AS BLOB))
        OR ?2 AND EXISTS (SELECT 1 FROM wakes WHERE team = b.team AND seat = b.seat)
    )
)
"""


def run_hook(harness: str, event: str) -> int:
    try:
        return _run(Home.from_environment(), harness, event, sys.stdin.buffer.read())
    except Exception:
        if os.environ.get("RELAYD_DEBUG"):
            raise
        return 0


def _run(home: Home, harness: str, event: str, given: bytes) -> int:
    if not os.path.exists(home.key):
        return 0
    request: dict[str, object] = {"harness": harness, "event": event, "input": given}
    answer = ask("hook", request, _PATIENCE_S)
    if answer is None:
        if not _may_have_work(home, event, given):
            return 0
        from relayd_cli.resident.hook_work import hook_here

        answer = hook_here(home, request)
    output, taken, watch = answer
    if output:
        print(output, flush=True)
    if taken and not ask("noticed", taken, _PATIENCE_S):
        from relayd_cli.resident.hook_work import confirm_here

        confirm_here(home, taken)
    if not watch:
        return 0
    return _watch(watch[0], watch[1], lambda: _is_needless(request))


def _is_needless(request: dict[str, object]) -> bool:
    answer = ask("hook", request, _PATIENCE_S)
    return answer is not None and not answer[2]


def _may_have_work(home: Home, event: str, given: bytes) -> bool:
    """With the daemon down, one query spares the time that opening the node would take."""
    if event not in ("UserPromptSubmit", "Stop"):
        return event in ("SessionStart", "Rewake", "SessionEnd")
    import apsw

    values = (given.decode(errors="replace"), event == "UserPromptSubmit")
    try:
        return bool(apsw.Connection(home.store).execute(_WORK, values).fetchall())
    except apsw.Error:
        return True


def _watch(path: str, agent: int, is_needless: Callable[[], bool]) -> int:
    """Wait for a notice, until the agent ends or a later hook takes this one's place."""
    import select

    os.makedirs(os.path.dirname(path), exist_ok=True)
    hidden = f"{path}.{os.getpid()}"
    os.mkfifo(hidden, 0o600)
    pipe = os.open(hidden, os.O_RDWR)
    os.rename(hidden, path)
    asked_again = False
    while not select.select([pipe], [], [], 5)[0]:
        os.kill(agent, 0)
        if not os.path.samestat(os.fstat(pipe), os.stat(path)):
            return 0
        # At its start, Claude Code runs this before it has recorded its inbox socket.
        if not asked_again and is_needless() and not select.select([pipe], [], [], 0)[0]:
            os.unlink(path)
            return 0
        asked_again = True
    os.write(2, os.read(pipe, 65536))
    return _WAKES_CLAUDE
