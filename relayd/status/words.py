"""What each node last said of itself, as a file that any process can read."""

from typing import Annotated

import msgspec

from relayd.home import Home
from relayd_sync.caches import read_cache


class NodeWord(msgspec.Struct):
    version: Annotated[str, msgspec.Meta(max_length=64)]
    neighbours: list[bytes]  # the members that it has a link with
    heights: dict[bytes, Annotated[int, msgspec.Meta(ge=0)]]


NodeWords = dict[bytes, dict[bytes, NodeWord]]  # team, then node


def read_node_words(home: Home) -> NodeWords:
    return read_cache(home.node_report, NodeWords)
