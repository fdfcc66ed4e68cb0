"""These types describe what an agent asks its user, and what that person answers."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

MAX_PROMPT_BYTES = 16 * 1024  # A longer one is cut, and can then only be denied from elsewhere.
MAX_ANSWER_BYTES = 8 * 1024

PromptKind = Literal["permission", "question"]


class Prompt(msgspec.Struct, frozen=True, kw_only=True):
    """A prompt is one open dialog of a seated agent. Its `text` and `options` are secret."""

    id: str  # It names this one dialog, also after the daemon restarts.
    team: bytes
    seat: str
    generation: int
    kind: PromptKind
    tool: str
    text: str  # This is the agent's own, so it must be escaped wherever it is shown.
    options: tuple[str, ...] = ()  # A single question may offer these; any text answers it too.
    since_ms: int
    is_whole: bool = True  # If not, `text` lacks something, and the prompt can only be denied.


class PromptAnswer(msgspec.Struct, frozen=True):
    """A permission takes allow or deny, and a question takes answer or deny."""

    action: Literal["allow", "deny", "answer"]
    text: str = ""  # This is the reason for a denial, or one line for each question.

    @property
    def reason(self) -> str:
        return self.text.strip() or "Your user denied this."

    @property
    def refusal(self) -> str:
        """Return a denial in words, for a harness that takes it only as ordinary text."""
        return f"Your user denied this. {self.text.strip()}".strip()

    def for_each(self, questions: int) -> list[str]:
        lines = [self.text] if questions == 1 else self.text.splitlines()
        return [line.strip() for line in lines if line.strip()]


class OfferedAnswer(msgspec.Struct):
    label: str
    description: str = ""


class AskedQuestion(msgspec.Struct):
    question: str
    options: list[OfferedAnswer] | None = None


class AgentDialog(NamedTuple):
    """A harness describes an open dialog with this. One with questions is not a permission."""

    tool: str
    text: str
    questions: Sequence[AskedQuestion] = ()
    is_whole: bool = True  # The harness told all that a yes would allow.


def permission_dialog(tool: str, fields: Mapping[str, object], first: str = "") -> AgentDialog:
    """Show every field that has a value, so that nothing unseen is allowed.

    Further lines of a value are indented, so that they cannot pass for another field.
    """
    lines = []
    for name in sorted(fields, key=lambda name: name != first):
        if (value := fields[name]) is not None:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            label = name if name.isidentifier() else json.dumps(name)
            lines.append(f"{label}: {shown}".replace("\n", "\n    "))
    return AgentDialog(tool, "\n".join(lines))


def question_dialog(tool: str, questions: Sequence[AskedQuestion]) -> AgentDialog:
    lines = []
    for question in questions:
        lines.append(question.question)
        for option in question.options or ():
            lines.append(f"  - {option.label}: {option.description}".removesuffix(": "))
    return AgentDialog(tool, "\n".join(lines), questions)
