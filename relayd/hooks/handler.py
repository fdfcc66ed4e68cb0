"""This module handles a harness's hook at a turn boundary, in the daemon or without it."""

import msgspec

from relayd.harness_api.processes import own_ancestors
from relayd.hooks import edit_conflicts, telling
from relayd.hooks.briefing import seat_briefing
from relayd.seats import bindings, subagent_calls
from relayd.seats.auto_claim import auto_claim, starting_agent
from relayd.seats.bindings import Binding
from relayd.seats.caller import Caller, is_another_process, is_nested
from relayd.seats.health import Presence
from relayd.seats.occupancy import RunningAgent
from relayd.seats.recognition import agents_in
from relayd.store.node import Node
from relayd.wake import notices
from relayd.wake.adapter import HookInput, adapter_of
from relayd_auth.errors import BadInput, NotFound, Refused

PRESENCE_AFTER: dict[str, Presence] = {
    "SessionStart": "idle",
    "UserPromptSubmit": "thinking",
    "PostToolUse": "thinking",
    "PostToolUseFailure": "thinking",
    "PermissionRequest": "waiting",
    "Stop": "idle",
    "StopFailure": "idle",
}
_SEATING_EVENTS = ("SessionStart", "UserPromptSubmit", "Rewake")


class HookResult(msgspec.Struct):
    binding: Binding | None = None
    presence: Presence | None = None
    output: str = ""  # for the hook's stdout
    mark: str | None = None  # of the notice in it, to be confirmed once that is written


def find_binding(node: Node, caller: Caller, given: HookInput) -> Binding | None:
    """Only by the agent's own conversation or process: a helper that it runs is not it."""
    home, conversation = node.home, given.session_id
    found = bindings.of_conversation(node, conversation) if conversation else None
    if conversation and found is None:
        return None
    ancestors = own_ancestors(caller.pid)
    if not found or is_another_process(home, found, ancestors) or is_nested(home, found, ancestors):
        agents = agents_in(home, ancestors)
        found = bindings.of_process(node, agents[0][1].process) if agents else None
        if found and conversation not in (None, found.conversation):
            return None
    return found if found and not found.ended else None


def _note_tool_call(node: Node, given: HookInput) -> HookResult:
    if given.agent_id and given.tool_use_id:
        subagent_calls.note_call(node.home, given.tool_use_id)
    command = given.tool_input.get("command") if isinstance(given.tool_input, dict) else None
    if isinstance(command, str) and (
        held := bindings.of_conversation(node, given.session_id or "")
    ):
        by_subagent = bool(given.agent_id)
        subagent_calls.note_command(node.home, held.generation, command, by_subagent=by_subagent)
    return HookResult(output=given.subagent_call_output() if given.agent_id else "")


def _before_seating(node: Node, event: str, given: HookInput) -> HookResult | None:
    """A subagent's start, prompt and end are not those of the seat's agent."""
    if event == "PreToolUse":
        return _note_tool_call(node, given)
    is_about_a_tool = event in (*telling.AFTER_TOOL, "PermissionRequest")
    return HookResult() if given.agent_id and not is_about_a_tool else None


def read_only_result(node: Node, caller: Caller, event: str, given: HookInput) -> HookResult | None:
    """The reply, if it takes no write to give: most hooks only say what the agent is doing."""
    if early := _before_seating(node, event, given):
        return early
    if event not in (*telling.AFTER_TOOL, "PermissionRequest", "Stop"):
        return None
    binding = find_binding(node, caller, given)
    if binding is None:
        return HookResult()
    if _binding_changes(binding, given) or telling.has_work(node, binding, event, given):
        return None
    if event == "PostToolUse" and edit_conflicts.note_edits(node, binding, given):
        return None
    return HookResult(binding, PRESENCE_AFTER[event])


def agent_to_locate(
    node: Node, caller: Caller, event: str, given: HookInput
) -> RunningAgent | None:
    """The agent whose pane `on_hook` needs. It is found in between, outside the store."""
    binding = find_binding(node, caller, given)
    if _needs_seat(event, binding):
        return starting_agent(node, _in_folder(caller, given), given.session_id)
    if event == "UserPromptSubmit" and binding and not (binding.pane or binding.shared):
        return RunningAgent(
            process=binding.agent
        )  # its terminal may not have answered at the start
    return None


def _needs_seat(event: str, binding: Binding | None) -> bool:
    if event not in _SEATING_EVENTS:
        return False
    return event == "SessionStart" or binding is None or binding.agent.liveness() == "dead"


def _in_folder(caller: Caller, given: HookInput) -> Caller:
    return msgspec.structs.replace(caller, cwd=given.cwd or caller.cwd)


def on_hook(
    node: Node,
    caller: Caller,
    harness: str,
    event: str,
    given: HookInput,
    seen: RunningAgent | None,
) -> HookResult:
    """`seen` is what `agent_to_locate` gave, with its pane."""
    if early := _before_seating(node, event, given):
        return early
    format_output = adapter_of(harness).format_hook_output
    binding, lines = find_binding(node, caller, given), []
    if _needs_seat(event, binding):
        try:
            binding = auto_claim(
                node,
                _in_folder(caller, given),
                given.session_id,
                harness,
                seen,
                headless=given.headless,
            )
        except (Refused, NotFound, BadInput) as refusal:
            text = f"[relayd] You have no seat, so no mail reaches you. {refusal.cause}"
            text += f" {refusal.next_step}"
            return HookResult(output=format_output(event, text) if event == "SessionStart" else "")
        lines += [seat_briefing(node, binding)] if binding else []
    if binding is None or event == "Rewake":
        return HookResult(binding)
    if event == "SessionStart" and not given.transcript_path:
        given.transcript_path = adapter_of(harness).find_transcript(binding)
    news = _binding_changes(binding, given)
    if seen and seen.pane and not binding.pane and seen.process.is_same(binding.agent):
        news["pane"] = seen.pane
    if event == "SessionEnd" and not binding.leaving:
        news["leaving"] = "quit"
    elif event in _SEATING_EVENTS and binding.leaving:  # it went on, as after /clear
        news["leaving"] = None
    if news:
        binding = bindings.change(node, binding.generation, **news)
    reply = HookResult(binding, None if given.source == "compact" else PRESENCE_AFTER.get(event))
    if event == "SessionEnd" and binding.shared:  # no process's end will say so
        bindings.end(node, binding, "exited")
    telling.note_event(node, binding, event, given)
    if event == "PostToolUse":
        edit_conflicts.tell_both(node, binding, edit_conflicts.note_edits(node, binding, given))
    if notice := telling.notice_for(node, binding, event, given):
        lines.append(notice.line)
    reply.output = format_output(event, "\n".join(lines)) if lines else ""
    if notice and reply.output:
        reply.mark, reply.presence = notice.mark, "thinking"
    elif notice:  # this harness cannot show a text at this event
        notices.withdraw(node, notice)
    return reply


def _binding_changes(binding: Binding, given: HookInput) -> dict[str, object]:
    told = {
        "hooks": True,
        "transcript": given.transcript_path,
        "permission_mode": given.permission_mode,
    }
    return {
        name: value for name, value in told.items() if value and value != getattr(binding, name)
    }
