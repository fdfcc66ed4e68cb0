"""These types describe links. Their field names are promised by `--json` and the HTTP API."""

from typing import Literal

import msgspec

from relayd.broker.model import BrokerStatus


class LinkStatus(msgspec.Struct, kw_only=True):
    peer: str
    state: Literal["up", "connecting", "away", "refused", "down"]
    error: str | None = None
    next_step: str | None = None
    direction: Literal["out", "in"]
    carrier: str | None = None
    last_success: str | None = None


class Synced(msgspec.Struct):
    links: list[LinkStatus]  # the peers of those that are `up` hold what this node holds
    brokers: list[BrokerStatus] = []
