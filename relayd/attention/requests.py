"""This module lists the control requests and prompts that `approve` and `answer` can settle."""

from relayd.attention.model import AttentionItem
from relayd.common.text import one_line
from relayd.control.approval_list import ApprovalList
from relayd.control.approvals import Approval


def request_items(approvals: ApprovalList) -> list[AttentionItem]:
    return [
        *(_item(held, f"Run `{held.next_step}`{_or_deny(held)}.") for held in approvals.waiting()),
        *(
            _item(held, f"Run `{held.next_step}` on {held.node}, or on its owner's machine.")
            for held in approvals.elsewhere()
        ),
    ]


def _or_deny(held: Approval) -> str:
    return f", or `relayd deny {held.id[:12]}`" if held.is_whole else ""


def _item(held: Approval, next_step: str) -> AttentionItem:
    return AttentionItem(
        id=held.id,
        kind="approval" if held.kind == "approval" else "prompt",
        node=held.node,
        seat=held.seat,
        since=held.since,
        text=one_line(f"{held.headline} on {held.node}."),
        next_step=one_line(next_step),
        team=held.team,
        detail=held.text or None,
    )
