"""What each node last said of itself, as a file that any process can read."""

from typing import Annotated

import msgspec

from relayd.home import Home


class NodeWord(msgspec.Struct):
    version: Annotated[str, msgspec.Meta(max_length=64)]
    neighbours: list[bytes]  # the members that it has a link with
    heights: dict[bytes, Annotated[int, msgspec.Meta(ge=0)]]


NodeWords = dict[bytes, dict[bytes, NodeWord]]  # team, then node


def read_node_words(home: Home) -> NodeWords:
    """It is only a cache, so one that is missing or torn says nothing."""
    try:
        with open(home.node_report, "rb") as file:
            return msgspec.msgpack.decode(file.read(), type=NodeWords)
    except (OSError, ValueError):
        return {}
