"""This module puts a conversation, a model and a prompt into the slots of an agent's argv."""

import os
import re
from collections.abc import Sequence

from relayd.common.text import escape_controls
from relayd.harness_api.harness import LaunchSlots
from relayd_auth.errors import BadInput

_SLOT = re.compile(r"(?:[-\w.]+=)?\{\}")
_SHELLS = ("sh", "ash", "bash", "dash", "fish", "ksh", "zsh")


def slot_fault(argv: Sequence[str], slots: LaunchSlots) -> str | None:
    """Say what is wrong with a definition's slots, if anything is."""
    for name in ("resume", "model", "prompt"):
        words: tuple[str, ...] = getattr(slots, name)
        places = [index for index, word in enumerate(words) if "{}" in word]
        if words and not (len(places) == 1 and _SLOT.fullmatch(words[places[0]])):
            return f'slots.{name} needs one word that is "{{}}" or like "--flag={{}}"'
        before = [*argv, *words[: places[0]]] if words else []
        has_shell = any(os.path.basename(word) in _SHELLS for word in before)
        if has_shell and re.fullmatch(r"-[a-z]*c[a-z]*", before[-1 - (before[-1] == "--")]):
            return f"slots.{name} would be run by a shell"
    return None


def fill_slots(agent: str, slots: LaunchSlots, **values: str | None) -> list[str]:
    """Return the words for the values that are given, in their order."""
    filled: list[str] = []
    for name, value in values.items():
        if value is None:
            continue
        if not (words := getattr(slots, name)):
            raise BadInput(
                f"The definition {agent} has no slot for `{name}`.",
                f"Leave it out. The owner can add slots.{name} under [agent.{agent}].",
            )
        filled += [word.replace("{}", value) for word in words]
    return filled


def as_plain_prompt(text: str) -> str:
    """Label a prompt that could be read as a flag, a subcommand, or a `/` or `!` command.

    `--` is not enough: some parsers still take the word after it as a subcommand.
    """
    text = escape_controls(text).strip()
    return text if text[0].isalnum() and " " in text else f"Prompt: {text}"
