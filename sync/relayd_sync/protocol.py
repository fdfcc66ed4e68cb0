"""The peer API's routes and bodies. Bodies are MessagePack; errors are problem documents."""

import msgspec

from relayd_sync.clock import Clock
from relayd_sync.events import Hash, Key

# What `relayd tunnel` prints first; whatever a login script printed before it is dropped.
TUNNEL_MARKER = b"\nrelayd-tunnel-1\n"

FOLLOW = "/peer/v1/follow"
FETCH = "/peer/v1/fetch"
COMPARE = "/peer/v1/compare"
JOIN = "/peer/v1/join"


def authority(node: Key) -> str:
    """Requests are signed for one node, so their recipient cannot pass them on as the sender's."""
    return f"{node.hex()[:32]}.{node.hex()[32:]}.relayd"


class FetchRequest(msgspec.Struct):
    team: Hash
    want: list[Hash]
    have: list[Hash]


class Clocks(msgspec.Struct):
    teams: dict[Hash, Clock]


class Comparison(msgspec.Struct):
    teams: dict[Hash, Clock]
    holds_all: bool  # everything in the request's clocks, for the teams that the two share


class JoinRequest(msgspec.Struct):
    team: Hash
    secret: bytes
    name: str
