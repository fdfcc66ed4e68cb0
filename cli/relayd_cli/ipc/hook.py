"""This module runs the thin side of `relayd hook HARNESS EVENT`.

Nothing that goes wrong here reaches the agent.
"""

from __future__ import annotations

import os
import sys

from relayd.common.edit_tools import may_report_edit
from relayd.common.home import Home
from relayd_cli.ipc.client import ask

TYPE_CHECKING = False  # importing typing would slow every hook
if TYPE_CHECKING:
    from collections.abc import Callable

_PATIENCE_S = 5.0
_WAKES_AGENT = 2  # the exit code of a Rewake hook that has something to say
# Mail to tell of, a usage limit to lift, a budget for a prompt to renew, or a new permission mode.
# A conversation that is not known may be any agent's.
_WORK = """
SELECT 1 FROM bindings b LEFT JOIN conversations c ON c.id = ?1 ->> 'session_id'
WHERE ended IS NULL AND b.generation = coalesce(c.generation, b.generation) AND (
    EXISTS (SELECT 1 FROM mail_counts WHERE team = b.team AND seat = b.seat AND unread)
    OR EXISTS (SELECT 1 FROM usage_limits WHERE generation = b.generation)
    OR c.id IS NOT NULL AND (
        nullif(?1 ->> 'permission_mode', '')
            != ifnull((SELECT mode FROM permission_modes WHERE generation = b.generation), '')
        OR ?2 AND EXISTS (SELECT 1 FROM wakes WHERE team = b.team AND seat = b.seat)
    )
)
"""
_HAS_TWO_AGENTS = "SELECT 1 FROM bindings WHERE ended IS NULL LIMIT 1 OFFSET 1"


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
    if event == "Prompt":
        from relayd_cli.ipc.prompt_hook import await_answer

        await_answer(home, harness, given)
        return 0
    request: dict[str, object] = {"harness": harness, "event": event, "input": given}
    answer = ask("hook", request, _PATIENCE_S)
    if answer is None:
        if not _may_have_work(home, event, given):
            return 0
        from relayd_cli.ipc.hook_work import hook_here

        answer = hook_here(home, request)
    output, taken, watch = answer
    if output:
        print(output, flush=True)
    if taken and not ask("noticed", taken, _PATIENCE_S):
        from relayd_cli.ipc.hook_work import confirm_here

        confirm_here(home, taken)
    if not watch:
        return 0
    return _watch(watch[0], watch[1], lambda: _is_needless(request))


def _is_needless(request: dict[str, object]) -> bool:
    answer = ask("hook", request, _PATIENCE_S)
    return answer is not None and not answer[2]


def _may_have_work(home: Home, event: str, given: bytes) -> bool:
    """With the daemon down, one query spares the time that opening the node would take."""
    if event != "PermissionRequest" and os.path.exists(home.alert_flag):
        return True
    if event == "PostToolUse":
        return may_report_edit(given) and _finds_row(home, _HAS_TWO_AGENTS)
    if event not in ("UserPromptSubmit", "Stop"):
        return event in ("SessionStart", "Rewake", "SessionEnd", "PreToolUse", "StopFailure")
    return _finds_row(home, _WORK, given.decode(errors="replace"), event == "UserPromptSubmit")


def _finds_row(home: Home, query: str, *values: str | bool) -> bool:
    import apsw

    try:
        return bool(apsw.Connection(home.store).execute(query, values).fetchall())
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
        # A harness that is starting may run this before its better route is ready.
        if not asked_again and is_needless() and not select.select([pipe], [], [], 0)[0]:
            os.unlink(path)
            return 0
        asked_again = True
    os.write(2, os.read(pipe, 65536))
    return _WAKES_AGENT
