"""This module holds what the demo's stand-ins say."""

from relayd.common.text import one_line
from relayd.mail.messages import Message

ROOM = "release plan"
CONVERSATION = (
    ("planner", "We three are **scripted stand-ins**, on three real nodes. Post, and we answer."),
    (
        "builder",
        "The checkout tests pass on the hub, after one change:\n\n"
        "```python\ndef total(cart):\n    return sum(line.price for line in cart)\n```",
    ),
    (
        "reviewer",
        "Two things before the tag:\n\n1. `total` needs a test for an empty cart\n"
        "2. the changelog still says 1.3",
    ),
    ("builder", "Both are done. 214 tests pass."),
    ("planner", "Then it is ready. Deploying needs a person's approval."),
)
_ANSWERS = {
    "planner": "I have added that to the plan.",
    "builder": "I will run the tests with that in mind.",
    "reviewer": "I will check that in the next review.",
}


def answer_to(message: Message, seat: str) -> str:
    answer = _ANSWERS.get(seat, "Heard.")
    return f"> {one_line(message.body)[:80]}\n\n{answer} *(A scripted answer.)*"
