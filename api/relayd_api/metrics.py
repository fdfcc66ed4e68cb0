"""Status and the engine's counts in Prometheus's text format, gathered at each scrape."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import get_args, get_type_hints

import psutil
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from relayd.node import Node
from relayd.status.fleet import status
from relayd.status.model import LinkStatus, Status
from relayd.upkeep import shelf
from relayd_sync.engine import Counts

MEDIA_TYPE = CONTENT_TYPE_PLAIN_0_0_4


def render(node: Node, counts: Counts) -> bytes:
    return generate_latest(_Scrape(node, counts))


class _Scrape(Collector):
    def __init__(self, node: Node, counts: Counts) -> None:
        self._node, self._counts = node, counts

    def collect(self) -> Iterator[Metric]:
        yield from _replication(self._counts)
        yield from _fleet(status(self._node))
        yield from _store(self._node)
        yield from _process()


def _gauge(
    name: str, text: str, labels: list[str], samples: Iterable[tuple[list[str], int | None]]
) -> Metric:
    family = GaugeMetricFamily(name, text, labels=labels)
    for values, value in samples:
        if value is not None:
            family.add_metric(values, value)
    return family


def _replication(counts: Counts) -> Iterator[Metric]:
    yield CounterMetricFamily("relayd_events_received", "Events from peers.", counts.received)
    yield CounterMetricFamily("relayd_events_stored", "Those that were new.", counts.stored)
    yield CounterMetricFamily("relayd_faults", "Links ended for misbehaviour.", counts.faults)


def _fleet(fleet: Status) -> Iterator[Metric]:
    states = [link.state for link in fleet.links]
    known = get_args(get_type_hints(LinkStatus)["state"])
    yield _gauge("relayd_links", "Links.", ["state"], (([s], states.count(s)) for s in known))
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
        made = os.path.getmtime(last) if (last := shelf.latest(node.home)) else 0.0
    yield GaugeMetricFamily("relayd_store_bytes", "The store with its write-ahead log.", size)
    yield GaugeMetricFamily("relayd_store_events", "Events of all teams.", node.last_pos())
    yield GaugeMetricFamily("relayd_last_backup_timestamp_seconds", "0 if there is none.", made)


def _process() -> Iterator[Metric]:
    """Through psutil, since the library's own collector needs Linux's /proc."""
    process = psutil.Process()
    cpu, memory = process.cpu_times(), process.memory_info()
    yield CounterMetricFamily("process_cpu_seconds", "User and system time.", cpu.user + cpu.system)
    yield GaugeMetricFamily("process_resident_memory_bytes", "Resident memory.", memory.rss)
    yield GaugeMetricFamily("process_start_time_seconds", "When it started.", process.create_time())
