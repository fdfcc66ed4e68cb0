"""These types describe brokers. Their field names are promised by `--json` and the HTTP API."""

from typing import Annotated, Literal

import msgspec

from relayd.common.schema_types import Request, about
from relayd_sync.broker.settings import BrokerLogin


class BrokerRequest(Request, kw_only=True):
    url: Annotated[str, about("nats://HOST or tls://HOST; several are joined by commas.", "URL")]
    login: BrokerLogin = BrokerLogin()
    check: Annotated[bool, about("Connect first, and save nothing if that fails.")] = True


class BrokerStatus(msgspec.Struct, kw_only=True):
    team: str
    urls: list[str]
    # It is `stopped` while this node's daemon is.
    state: Literal["up", "connecting", "down", "refused", "full", "wiped", "lying", "stopped"]
    error: str | None = None
    next_step: str | None = None
    last_success: str | None = None
    carries_mail: bool = False  # One that is too full for a file may still do so.

    @property
    def is_usable(self) -> bool:
        """A wiped broker is still shown so after it has been filled again."""
        return self.state in ("up", "wiped")
