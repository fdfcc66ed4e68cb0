"""This module lists the prompts that wait on this machine, and passes each its one answer.

They live in the daemon's memory. After a restart, each harness lists again those that still wait.
"""

import hashlib
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from relayd.daemon.runtime import Runtime
from relayd.prompts.model import (
    MAX_ANSWER_BYTES,
    MAX_PROMPT_BYTES,
    AgentDialog,
    Prompt,
    PromptAnswer,
)
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_sync.storage.async_store import Notifier

# It gives the answer to the harness, and returns False if the dialog had already closed.
Responder = Callable[[PromptAnswer], Awaitable[bool]]


class _HeldPrompt(NamedTuple):
    prompt: Prompt
    questions: int
    respond: Responder


class PendingPrompts:
    """This part of the daemon holds prompts. Its callers decide who may see and answer them."""

    def __init__(self, runtime: Runtime) -> None:
        self.changed = Notifier()
        self._store = runtime.store
        self._held: dict[str, _HeldPrompt] = {}
        runtime.jobs.start("dropping old prompts", self._drop_unseated, on=self._store.changed)

    def waiting(self) -> list[Prompt]:
        return [held.prompt for held in self._held.values()]

    def add(
        self,
        binding: Binding,
        key: str,
        dialog: AgentDialog,
        respond: Responder,
        since_ms: int | None = None,
    ) -> str:
        """List a dialog, and return its id. No other dialog of that agent may ever have `key`."""
        text = dialog.text.encode(errors="backslashreplace")
        named = ascii((binding.generation, binding.bound_ms, key, dialog.tool, text))
        is_whole = dialog.is_whole and len(text) <= MAX_PROMPT_BYTES
        offered = dialog.questions[0].options if is_whole and len(dialog.questions) == 1 else None
        prompt = Prompt(
            id=hashlib.sha256(named.encode()).hexdigest()[:32],
            team=binding.team,
            seat=binding.seat,
            generation=binding.generation,
            kind="question" if dialog.questions else "permission",
            tool=dialog.tool,
            text=text[:MAX_PROMPT_BYTES].decode(errors="ignore"),
            options=tuple(option.label for option in offered or ()),
            since_ms=since_ms or int(time.time() * 1000),
            is_whole=is_whole,
        )
        self._held[prompt.id] = _HeldPrompt(prompt, len(dialog.questions), respond)
        self.changed.notify()
        return prompt.id

    def drop(self, id: str) -> None:
        if self._held.pop(id, None):
            self.changed.notify()

    def drop_like(self, generation: int, ran: AgentDialog) -> None:
        """A call that has run was allowed at its dialog, though another may be open by now."""
        same = (generation, ran.tool, ran.text)
        ids = [p.id for p in self.waiting() if (p.generation, p.tool, p.text) == same]
        if ids:
            self.drop(ids[0])

    def check(self, id: str, answer: PromptAnswer) -> Prompt:
        """Raise what `answer` would for a prompt that is gone, or an answer that does not fit."""
        if (held := self._held.get(id)) is None:
            raise _gone(id)
        _require_fit(held, answer)
        return held.prompt

    async def answer(self, id: str, answer: PromptAnswer) -> Prompt:
        """Return once the harness has the answer. The id must be whole."""
        prompt, respond = self.check(id, answer), self._held[id].respond
        self.drop(id)  # before any wait, so that the first answer wins
        if not await respond(answer):
            raise _gone(id)
        return prompt

    async def _drop_unseated(self) -> None:
        if prompts := self.waiting():
            seated = {binding.generation for binding in await self._store.read(bindings.active)}
            for prompt in prompts:
                if prompt.generation not in seated:
                    self.drop(prompt.id)


def _gone(id: str) -> NotFound:
    return NotFound(
        f"No prompt {id[:8]!r} is waiting.",
        "It was answered or closed; `relayd approvals` shows those that wait.",
    )


def _require_fit(held: _HeldPrompt, answer: PromptAnswer) -> None:
    short = held.prompt.id[:8]
    if len(answer.text.encode(errors="replace")) > MAX_ANSWER_BYTES:
        raise BadInput(f"The text is over {MAX_ANSWER_BYTES} bytes.", "Shorten it.")
    if answer.action == "deny":
        return
    if not held.prompt.is_whole:
        raise Refused(
            "This prompt cannot be shown whole, so it can only be denied from here.",
            "Answer it at the agent's own dialog, or deny it and ask for smaller steps.",
        )
    if answer.action == "allow" and held.questions:
        raise BadInput("This prompt is a question.", f"Run `relayd answer {short} TEXT`.")
    if answer.action == "answer" and not held.questions:
        raise BadInput(
            "This prompt asks for permission.",
            f"Run `relayd approve {short}` or `relayd deny {short}`.",
        )
    if held.questions and len(answer.for_each(held.questions)) != held.questions:
        if held.questions == 1:
            raise BadInput("The answer is empty.", "Give one of the options, or your own words.")
        raise BadInput(f"This prompt has {held.questions} questions.", "Give one line for each.")
