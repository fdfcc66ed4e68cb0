"""This module syncs the node with its neighbours once, and reports which were reached."""

import asyncio
from typing import Annotated

import msgspec

from relayd.broker.broker_status import broker_statuses
from relayd.daemon.runtime import Runtime
from relayd.links.link_status import link_statuses
from relayd.links.model import Synced
from relayd.store.node import Node
from relayd.stubs.old_nodes import stalled_members
from relayd.teams.directory import all_teams
from relayd.teams.known_nodes import peer_labels
from relayd_auth.errors import TimedOut
from relayd_sync.files.flush import wait_for_files
from relayd_sync.links.report import EngineReport
from relayd_sync.links.sync_barrier import wait_until_level, wait_until_synced
from relayd_sync.replication.old_peers import needs_upgrading


class SyncRequest(msgspec.Struct, forbid_unknown_fields=True):
    timeout: Annotated[float, msgspec.Meta(ge=0)] = 30


async def sync(runtime: Runtime, timeout: float, wait_for_callers_s: float = 0.0) -> Synced:
    engine, cause = runtime.engine, "This node and its neighbours were not in sync"
    try:
        async with asyncio.timeout(timeout):
            await _settle_joins(runtime)
            await wait_until_synced(engine, min(wait_for_callers_s, timeout / 2), timeout * 0.6)
            await _sync_with_brokers(runtime)
            cause = "Mail is in sync, but files were still on their way"
            await wait_for_files(engine, runtime.files)
            if runtime.brokers.by_team:
                await runtime.brokers.flush_files()
                await wait_for_files(engine, runtime.files)  # A gateway passes them on.
                await _sync_with_brokers(runtime)  # for the receipts
    except TimeoutError:
        raise TimedOut(
            f"{cause} after {timeout:g} s.",
            "Nothing is lost. Run `relayd sync` again, or see `relayd status`.",
        ) from None
    report = runtime.engine.reporter.current()
    return await runtime.store.read(lambda node: _outcome(node, report))


async def _sync_with_brokers(runtime: Runtime) -> None:
    """A gateway passes on what the broker brought, and then publishes the receipts for it."""
    await runtime.brokers.flush()
    if runtime.brokers.by_team and runtime.engine.links:
        await wait_until_level(runtime.engine)
        await runtime.brokers.flush()


async def _settle_joins(runtime: Runtime) -> None:
    await runtime.brokers.refresh()
    if runtime.brokers.by_team:  # With no broker, nothing of NATS is imported.
        from relayd_sync.broker.join_settling import settle_joins

        await settle_joins(runtime.brokers)


def _outcome(node: Node, report: EngineReport) -> Synced:
    """A neighbour that cannot take a stub is linked, but not in sync."""
    links, labels = link_statuses(node, report, running=True), peer_labels(node)
    stalled = {labels.get(key) for team in all_teams(node) for key in stalled_members(team)}
    for link in links:
        if link.state == "up" and link.peer in stalled:
            why = needs_upgrading(link.peer)
            link.state, link.error, link.next_step = "refused", why.cause, why.next_step
    return Synced(links, broker_statuses(node, report, running=True))
