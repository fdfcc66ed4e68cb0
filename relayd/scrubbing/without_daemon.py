"""This module has a command do the scrubbing that is due while the daemon is down.

Every command loads it, so it imports the rest only when there is work.
"""

from contextlib import suppress

import apsw

from relayd.scrubbing.tables import unfinished
from relayd.store.node import Node
from relayd_auth.errors import RelaydError


def scrub_if_due(node: Node) -> bool:
    """Return whether it finished any. A failure is for `erase` and the daemon to report."""
    with suppress(apsw.Error, OSError, RelaydError):
        if unfinished(node):
            from relayd.daemon.record import running_daemon
            from relayd.scrubbing.scrub import scrub

            return not running_daemon(node.home) and scrub(node.home) is None
    return False
