"""This module names the ways in which a broker fails, each with its next step."""

from typing import ClassVar

from relayd_auth.errors import DiskFull, Refused, RelaydError, Unreachable
from relayd_sync.links.report import BrokerState

# A node that has not joined yet has no team to set a broker for.
AGAIN = "run `relayd team broker set` or `team join` again"


class BrokerError(RelaydError):
    """The broker did not do what was asked. Each kind is a state that `status` shows."""

    state: ClassVar[BrokerState]
    advice: ClassVar[str]
    stops_mail: ClassVar[bool] = True

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step or self.advice)


class BrokerDown(BrokerError, Unreachable):
    state = "down"
    advice = "Check that nats-server runs and can be reached. Mail waits on this node meanwhile."


class BrokerRefused(BrokerError, Refused):
    state = "refused"
    advice = f"Find which credentials the server expects, and {AGAIN} with them."


class BrokerFull(BrokerError, DiskFull):
    state = "full"
    advice = "Give JetStream more disk, or raise its limits. Mail waits on this node meanwhile."


class NoRoomForFile(BrokerFull):
    advice = "Give JetStream more disk, or raise its limits. The file waits on this node meanwhile."
    stops_mail = False


class BrokerWiped(BrokerError):
    state = "wiped"
    stops_mail = False
    advice = "Nothing is lost: the nodes send it again. Keep `store_dir` on a lasting disk."


class BrokerLying(BrokerError):
    state = "lying"
    advice = "Nothing false was accepted. Check who can write to the broker, or move to another."


class StreamMissing(BrokerWiped):
    """A stream that was made is no longer there."""


class SubjectChanged(RelaydError):
    """Another message reached the subject before one that expected to be next."""
