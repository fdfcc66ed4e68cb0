"""The state of each link."""

from relayd.links.peers import peer_labels
from relayd.names import short_id
from relayd.node import Node
from relayd.status.model import LinkStatus
from relayd.text import one_line
from relayd.times import rfc3339
from relayd_sync.dials import saved_dials
from relayd_sync.report import LinkReport, Report


def link_statuses(node: Node, report: Report, *, running: bool) -> list[LinkStatus]:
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
    inward = [describe(link, None) for link in report.links if not link.dialled]
    return sorted(outward + inward, key=lambda link: link.peer)
