"""This module gathers status and the engine's counts at each scrape, in Prometheus's format."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import get_args, get_type_hints

import psutil
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from relayd.daemon.open_files import open_file_limit
from relayd.maintenance import backup_store
from relayd.status.fleet import status
from relayd.status.model import LinkStatus, Status
from relayd.store.node import Node
from relayd_sync.links.state import EngineCounts

MEDIA_TYPE = CONTENT_TYPE_PLAIN_0_0_4


def render(node: Node, counts: EngineCounts, tasks: int) -> bytes:
    return generate_latest(_Scrape(node, counts, tasks))


class _Scrape(Collector):
    def __init__(self, node: Node, counts: EngineCounts, tasks: int) -> None:
        self._node, self._counts, self._tasks = node, counts, tasks

    def collect(self) -> Iterator[Metric]:
        yield from _replication(self._counts)
        yield from _fleet(status(self._node))
        yield from _store(self._node)
        yield from _process(self._tasks)


def _gauge(
    name: str, text: str, labels: list[str], samples: Iterable[tuple[list[str], int | None]]
) -> Metric:
    family = GaugeMetricFamily(name, text, labels=labels)
    for values, value in samples:
        if value is not None:
            family.add_metric(values, value)
    return family


def _replication(counts: EngineCounts) -> Iterator[Metric]:
    yield CounterMetricFamily("relayd_events_received", "Events from peers.", counts.received)
    yield CounterMetricFamily(
        "relayd_events_stored", "Events from peers that were new.", counts.stored
    )
    yield CounterMetricFamily(
        "relayd_faults", "Links closed for a protocol violation.", counts.faults
    )


def _fleet(fleet: Status) -> Iterator[Metric]:
    states = [link.state for link in fleet.links]
    known = get_args(get_type_hints(LinkStatus)["state"])
    yield _gauge("relayd_links", "Links.", ["state"], (([s], states.count(s)) for s in known))
    well = (([each.team], each.state == "up") for each in fleet.brokers)
    yield _gauge("relayd_broker_up", "Whether the team's broker works.", ["team"], well)
    peers = [([t.name, n.name], n) for t in fleet.teams for n in t.nodes if not n.this_node]
    for name, text, field in (
        ("relayd_peer_reachable", "Whether any route leads to it.", "reachable"),
        ("relayd_peer_lag_events", "Events that a neighbour lacks.", "lag"),
        ("relayd_peer_ahead_events", "Events that a neighbour has and this node lacks.", "ahead"),
        ("relayd_mail_in_transit", "Deliveries that it has not confirmed.", "in_transit"),
    ):
        yield _gauge(name, text, ["team", "peer"], ((who, getattr(n, field)) for who, n in peers))
    unread = (([t.name, s.name, s.node], s.unread) for t in fleet.teams for s in t.seats)
    yield _gauge("relayd_mail_unread", "Unread messages.", ["team", "seat", "node"], unread)
    yield GaugeMetricFamily("relayd_problems", "Problems in status.", len(fleet.problems))


def _store(node: Node) -> Iterator[Metric]:
    files = filter(os.path.exists, (node.home.store, f"{node.home.store}-wal"))
    size, made = sum(map(os.path.getsize, files)), 0.0
    with suppress(FileNotFoundError):  # a newer one has just taken its place
        made = os.path.getmtime(last) if (last := backup_store.latest(node.home)) else 0.0
    yield GaugeMetricFamily("relayd_store_bytes", "The store with its write-ahead log.", size)
    yield GaugeMetricFamily("relayd_store_events", "Events of all teams.", node.last_pos())
    yield GaugeMetricFamily("relayd_last_backup_timestamp_seconds", "0 if there is none.", made)


def _process(tasks: int) -> Iterator[Metric]:
    """Through psutil, since the library's own collector needs Linux's /proc."""
    process = psutil.Process()
    cpu, memory = process.cpu_times(), process.memory_info()
    yield CounterMetricFamily("process_cpu_seconds", "User and system time.", cpu.user + cpu.system)
    yield GaugeMetricFamily("process_resident_memory_bytes", "Resident memory.", memory.rss)
    yield GaugeMetricFamily("process_start_time_seconds", "When it started.", process.create_time())
    yield GaugeMetricFamily("process_open_fds", "Open descriptors.", process.num_fds())
    yield GaugeMetricFamily("process_max_fds", "The limit on descriptors.", open_file_limit())
    yield GaugeMetricFamily("relayd_threads", "Threads.", process.num_threads())
    yield GaugeMetricFamily("relayd_asyncio_tasks", "Tasks on the event loop.", tasks)
