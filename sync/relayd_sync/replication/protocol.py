"""This module defines the peer API's routes and their MessagePack bodies."""

import msgspec

from relayd_sync.storage.clock import Clock
from relayd_sync.storage.events import Hash, Key

# What `relayd tunnel` prints first; whatever a login script printed before it is dropped.
TUNNEL_MARKER = b"\nrelayd-tunnel-1\n"
# What it prints each second before that, while its daemon is down. A dialler that wants it to go
# on waiting answers the first one with a single byte.
TUNNEL_WAITING = b"\nrelayd-waiting-1\n"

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
    capability: int = 1  # a request may overtake the `Hello` that states it


class Clocks(msgspec.Struct):
    """This request gives the sender's clock for each team, to be compared."""

    teams: dict[Hash, Clock]


class Comparison(msgspec.Struct):
    """This reply gives the peer's clocks, and whether it has caught up."""

    teams: dict[Hash, Clock]
    holds_all: bool  # everything in the request's clocks, for the teams that the two share


class JoinRequest(msgspec.Struct):
    team: Hash
    secret: bytes
    name: str
    capability: int = 1
