"""This module reports the state of each link."""

from relayd.common.names import short_id
from relayd.common.text import one_line
from relayd.common.times import rfc3339
from relayd.daemon.record import running_daemon
from relayd.links.model import LinkStatus
from relayd.store.node import Node
from relayd.teams.known_nodes import peer_labels
from relayd_sync.links.report import EngineReport, LinkReport, read_report
from relayd_sync.transport.dials import saved_dials, teammates


def link_statuses(node: Node, report: EngineReport, *, running: bool) -> list[LinkStatus]:
    names = peer_labels(node)

    def describe(link: LinkReport, carrier: str | None) -> LinkStatus:
        return LinkStatus(
            peer=names.get(link.peer) or short_id(link.peer),
            state=link.state if running else "down",
            # These may be a peer's words, or its login script's.
            error=one_line(link.error) if link.error else None,
            next_step=one_line(link.next_step) if link.next_step else None,
            direction="out" if link.dialled else "in",
            carrier=carrier,
            last_success=rfc3339(int(link.last_success * 1000)) if link.last_success else None,
        )

    dialled = {link.peer: link for link in report.links if link.dialled}
    outward = [
        describe(dialled.get(dial.peer) or LinkReport(dial.peer, dialled=True), dial.carrier)
        for dial in saved_dials(node)
    ]
    current = teammates(node)
    inward = [describe(x, None) for x in report.links if not x.dialled and x.peer in current]
    return sorted(outward + inward, key=lambda link: link.peer)


def current_links(node: Node) -> list[LinkStatus]:
    running = running_daemon(node.home) is not None
    return link_statuses(node, read_report(node.home.link_report), running=running)


def dialled_links(node: Node) -> list[LinkStatus]:
    return [link for link in current_links(node) if link.direction == "out"]
