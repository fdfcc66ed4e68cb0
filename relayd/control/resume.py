"""This module finds the conversation that `spawn --resume` goes on with."""

import os
import re
from typing import NamedTuple

from relayd.seats import bindings
from relayd.store.node import Node
from relayd_auth.errors import NotFound, Refused

_START_ANEW = "Spawn it without resuming."


class PastConversation(NamedTuple):
    id: str
    folder: str
    project: str
    definition: str | None
    model: str | None


def last_conversation(node: Node, team: bytes, seat: str, harness: str | None) -> PastConversation:
    """An agent that was never prompted has an id and no transcript, and is passed over."""
    for past in bindings.of_seat(node, team, seat):
        is_saved = not past.transcript or os.path.exists(past.transcript)
        if is_saved and past.conversation and re.fullmatch(r"\w[\w.:-]*", past.conversation):
            break
    else:
        raise NotFound(f"The seat {seat} has no conversation here to resume.", _START_ANEW)
    if past.harness != harness:
        raise Refused(
            f"The last conversation of {seat} was with {past.harness or 'another program'}.",
            "Spawn that agent, or do not resume.",
        )
    now = bindings.of_conversation(node, past.conversation)
    is_live = now and not now.ended and now.process.liveness() != "dead"
    if now and is_live and now.conversation == past.conversation:
        holder = bindings.seat_label(node, now)
        raise Refused(f"That conversation is open in the seat {holder}.", _START_ANEW)
    folder = past.folder or past.project or ""
    if not os.path.isdir(folder):
        raise NotFound(f"The folder of that conversation is gone: {folder}", _START_ANEW)
    project = past.project or folder
    return PastConversation(past.conversation, folder, project, past.definition, past.model)
