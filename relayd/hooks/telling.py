"""This module holds what hooks do about mail: they note how a turn went, and carry notices."""

from relayd.seats.bindings import Binding
from relayd.store.node import Node
from relayd.wake import alerts, budget, notices, reminders, usage_limits
from relayd.wake.adapter import HookInput
from relayd.wake.notice_text import NOTICE_PREFIX, marks_in

AFTER_TOOL = ("PostToolUse", "PostToolUseFailure")


def has_work(node: Node, binding: Binding, event: str, given: HookInput) -> bool:
    """Whether a hook that mostly reports presence must write to the store this time."""
    if given.agent_id or event not in (*AFTER_TOOL, "Stop"):
        return False
    if usage_limits.current(node, binding.generation) or alerts.is_pending(node, binding):
        return True
    return event == "Stop" and notices.is_due(node, binding)


def note_event(node: Node, binding: Binding, event: str, given: HookInput) -> None:
    if given.agent_id:  # a subagent has its own context, and perhaps its own model
        return
    if event == "UserPromptSubmit":
        prompt = given.prompt or ""
        for mark in marks_in(prompt):
            notices.confirm(node, binding.generation, mark)
        if prompt and NOTICE_PREFIX not in prompt:  # a person is at this agent
            budget.resume(node, binding.team, binding.seat)
    elif event == "SessionStart" and given.source in ("clear", "compact"):
        reminders.reset(node, binding.generation)
    elif event == "StopFailure" and given.limit:
        usage_limits.record(node, binding.generation, given.limit)
    elif event in (*AFTER_TOOL, "Stop"):
        usage_limits.lift(node, binding.generation)


def notice_for(node: Node, binding: Binding, event: str, given: HookInput) -> notices.Notice | None:
    """What SessionStart adds is not seen until someone prompts, so it carries no notice."""
    if given.agent_id:
        return None
    if event in AFTER_TOOL:
        return notices.prepare_for_tool_call(node, binding)
    if event in ("UserPromptSubmit", "Stop"):
        return notices.prepare(node, binding, "hooks", wakes=event == "Stop")
    return None
