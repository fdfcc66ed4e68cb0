"""What a harness's hook does at a turn boundary, in the daemon or without it."""

import msgspec

from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.arrival import arrive
from relayd.seats.bindings import Binding
from relayd.seats.caller import Caller
from relayd.seats.harnesses import agents_in
from relayd.seats.processes import lineage
from relayd.seats.whoami import brief
from relayd.wake import budget, notices
from relayd.wake.route import Presence
from relayd_auth.errors import BadInput, NotFound, Refused

PRESENCE_AFTER: dict[str, Presence] = {
    "SessionStart": "idle",
    "UserPromptSubmit": "thinking",
    "PostToolUse": "thinking",
    "PermissionRequest": "waiting",
    "Stop": "idle",
}
_SEATING_EVENTS = ("SessionStart", "UserPromptSubmit", "Rewake")


class Input(msgspec.Struct):
    session_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    permission_mode: str | None = None
    prompt: str | None = None
    source: str | None = None


class Reply(msgspec.Struct):
    binding: Binding | None = None
    presence: Presence | None = None
    output: str = ""  # for the hook's stdout
    mark: str | None = None  # of the notice in it, to be confirmed once that is written


def find_binding(node: Node, caller: Caller, given: Input) -> Binding | None:
    """Only by the agent's own conversation or process: a helper that it runs is not it."""
    if given.session_id:
        found = bindings.of_conversation(node, given.session_id)
    else:
        agents = agents_in(node.home, lineage(caller.pid or 0))
        found = bindings.of_process(node, agents[0][1].process) if agents else None
    return found if found and not found.ended else None


def glance(node: Node, caller: Caller, event: str, given: Input) -> Reply | None:
    """The reply, if it takes no write to give: most hooks only say what the agent is doing."""
    if event not in ("PostToolUse", "PermissionRequest", "Stop"):
        return None
    binding = find_binding(node, caller, given)
    if binding is None:
        return Reply()
    if _news(binding, given) or (event == "Stop" and notices.due(node, binding)):
        return None
    return Reply(binding, PRESENCE_AFTER[event])


def on_hook(node: Node, caller: Caller, harness: str, event: str, given: Input) -> Reply:
    caller = msgspec.structs.replace(caller, cwd=given.cwd or caller.cwd)
    binding, lines = find_binding(node, caller, given), []
    gone = binding is not None and binding.agent.fate() == "dead"
    if event == "SessionStart" or (event in _SEATING_EVENTS and (binding is None or gone)):
        try:
            binding = arrive(node, caller, given.session_id, harness)
        except (Refused, NotFound, BadInput) as refusal:
            text = f"[relayd] You have no seat, so no mail reaches you. {refusal.cause}"
            return Reply(output=_context(event, [text]) if event == "SessionStart" else "")
        lines += [brief(node, binding)] if binding else []
    if binding is None or event == "Rewake":
        return Reply(binding)
    if news := _news(binding, given):
        binding = bindings.change(node, binding.generation, **news)
    reply = Reply(binding, None if given.source == "compact" else PRESENCE_AFTER.get(event))
    if event == "SessionEnd" and binding.shared:  # no process's end will say so
        bindings.end(node, binding, "exited")
    if event == "UserPromptSubmit":
        _note_prompt(node, binding, given.prompt or "")
    # What SessionStart adds is not seen until someone prompts, so waking must still be tried.
    tells = event in ("UserPromptSubmit", "Stop")
    if tells and (notice := notices.prepare(node, binding, "hooks", wakes=event == "Stop")):
        lines.append(notice.line)
        reply.mark, reply.presence = notice.mark, "thinking"
    reply.output = _context(event, lines) if lines else ""
    return reply


def _news(binding: Binding, given: Input) -> dict[str, object]:
    told = {
        "hooks": True,
        "transcript": given.transcript_path,
        "permission_mode": given.permission_mode,
    }
    return {
        name: value for name, value in told.items() if value and value != getattr(binding, name)
    }


def _note_prompt(node: Node, binding: Binding, prompt: str) -> None:
    for mark in notices.marks_in(prompt):
        notices.confirm(node, binding.generation, mark)
    if prompt and notices.OPENING not in prompt:  # a person is at this agent
        budget.resume(node, binding.team, binding.seat)


def _context(event: str, lines: list[str]) -> str:
    text = "\n".join(lines)
    added = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
    return msgspec.json.encode(
        {"decision": "block", "reason": text} if event == "Stop" else added
    ).decode()
