"""This module holds the state that the engine shares with the parts that it drives."""

import msgspec

from relayd_sync.links.link import Link
from relayd_sync.links.report import BrokerReport
from relayd_sync.replication.core import Replicator
from relayd_sync.storage.async_store import AsyncStore, Notifier
from relayd_sync.storage.log import Log


class EngineCounts(msgspec.Struct):
    """These count events and protocol violations since the engine started."""

    received: int = 0
    stored: int = 0
    faults: int = 0


class EngineState:
    """This is the store, the replication core and the live links of one node."""

    def __init__(self, store: AsyncStore[Log], version: str) -> None:
        self.store = store
        self.version = version
        self.core = Replicator(store.key.public)
        self.links: dict[int, Link] = {}
        self.brokers: dict[bytes, BrokerReport] = {}  # by team
        self.counts = EngineCounts()
        self.step_requested = Notifier()
        self.clocks_changed = Notifier()  # A neighbour holds more than the report says.
        self.is_report_due = True
        self.stepped = Notifier()  # Routes, links or the report may have changed.

    def schedule_step(self) -> None:
        """The report is written straight after this step."""
        self.is_report_due = True
        self.step_requested.notify()

    def shares_any_team(self, peer: bytes) -> bool:
        return any(peer in team.readers for team in self.core.snapshot.teams.values())
