"""This module slows the peers that send too much, and drops those that break the protocol."""

from relayd_auth.errors import Refused, Unreachable
from relayd_sync.links.link import Link
from relayd_sync.links.reporter import EngineReporter
from relayd_sync.links.state import EngineCounts
from relayd_sync.replication.peer_limits import PeerLimits
from relayd_sync.storage.events import ProtocolViolation
from relayd_sync.util.suspension import SuspensionDetector


class PeerGuard:
    """The guard holds the rate limits, and ends the link of a peer that is at fault."""

    def __init__(self, counts: EngineCounts, reporter: EngineReporter) -> None:
        self.rates = PeerLimits(reporter.record_rate_limited)
        self.suspension = SuspensionDetector()
        self._counts = counts
        self._reporter = reporter

    def drop_for_violation(self, link: Link, fault: ProtocolViolation) -> None:
        if self.suspension.just_ended():  # Every deadline has run out; a real fault will recur.
            link.end(Unreachable("This node was stopped for a while."))
            return
        self._counts.faults += 1
        self._reporter.record_fault(link.peer, str(fault))
        link.end(Refused(f"That node {fault}.", "If it continues, run `relayd team remove-node`."))
