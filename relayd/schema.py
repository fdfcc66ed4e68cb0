"""Creating the store, and bringing an earlier release's up to date."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from relayd import derive
from relayd.payloads import FEATURES, feature

if TYPE_CHECKING:
    from relayd.node import Node

# The modules whose `TABLES` hold what is not derived from the log.
_LOCAL = (
    "relayd_sync.log",
    "relayd_sync.dials",
    "relayd.node",
    "relayd.teams.directory",
    "relayd.teams.invitations",
    "relayd.grants",
    "relayd.seats.bindings",
    "relayd.seats.arrival",
    "relayd.wake.budget",
    "relayd.wake.notices",
    "relayd.control.audit",
    "relayd.rooms.talking",
    "relayd.work.attempts",
)
# MIGRATIONS[n] takes the local tables of store version n to n + 1. Derived tables need none: an
# upgrade makes them again from the log, which also applies kinds that were unknown before.
MIGRATIONS: dict[int, Callable[["Node"], None]] = {}


def create(node: "Node") -> None:
    for module in _LOCAL:
        node.db.run(import_module(module).TABLES)
    _create_derived(node)


def upgrade(node: "Node", found: int, wanted: int) -> None:
    for version in range(found, wanted):
        MIGRATIONS[version](node)
    for table in derive.derived_tables():
        node.db.run(f"DROP TABLE IF EXISTS {table}")
    _create_derived(node)
    derive.rebuild(node)


def _create_derived(node: "Node") -> None:
    node.db.run(derive.SCHEMA + "".join(feature(name).schema for name in FEATURES))
