"""This module reads how a control request stands, for whoever asked for it or answered it."""

import msgspec

from relayd.common.text import one_line
from relayd.control import audit
from relayd.store.node import Node
from relayd.teams.directory import team_by_id


class RequestState(msgspec.Struct, frozen=True):
    """The outcome is that of the audit log, or empty for a request that is not the asker's."""

    outcome: str = ""
    reason: str = ""

    @property
    def is_unfinished(self) -> bool:
        return self.outcome in audit.UNFINISHED

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("not run", "refused", "failed", "dropped", "unknown")

    def __str__(self) -> str:
        return one_line(f"{self.outcome} ({self.reason})" if self.reason else self.outcome)


def request_state(node: Node, team_id: bytes, asker: bytes, request: str) -> RequestState:
    team, entry = team_by_id(node, team_id), audit.last_entry(node, request)
    if entry is None or entry.team != team.name:
        return RequestState()
    if asker == node.me or asker.hex() == entry.key:
        return RequestState(entry.outcome, entry.reason)
    if entry.decision == "asked":  # The answer may not have been recorded yet.
        return RequestState(entry.outcome)
    if entry.answered_by.partition("@")[2] != team.node_name(asker):
        return RequestState()
    # What is said of a launch may quote its screen, which takes another right.
    may_quote = entry.op == "spawn" and entry.outcome != "refused"
    return RequestState(entry.outcome, "" if may_quote else entry.reason)
