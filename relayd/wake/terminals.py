"""The terminals that agents run in."""

from relayd.home import Home
from relayd.seats.bindings import Pane
from relayd.seats.processes import Process


def find_pane(home: Home, process: Process) -> Pane | None:
    """The pane that the process's environment names, if it is seen from outside to hold it."""
    raise NotImplementedError


def named_pane(home: Home, process: Process, terminal: str, socket: str | None, pane: str) -> Pane:
    """The pane that a user names. Refused unless it is seen to hold the process."""
    raise NotImplementedError
