"""This table decides what the waker does next for one agent.

The daemon has one monitor for each binding. It polls when mail comes, when a hook runs, and on a
timer. Each poll selects a route anew and reads the store, so no state is carried between polls,
and a daemon that restarts goes on where the last one stopped.

An agent is told of mail by a notice of one line. The notice is stored before it is sent, and only
one is in flight at a time, so none is doubled. Sending proves nothing: a notice counts as taken
once a hook, the transcript or the screen shows its mark, or its mail has been read. One that an
idle agent does not take in time lapses. Its route is then skipped for a few minutes, so the next
notice takes the next best route. Mail that stays unread after a notice was taken falls due
again, as `reminders` decides, and `stalls` says when that is a problem.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from relayd.wake.notices import CONFIRM_TIMEOUT_MS

SOON_S = 0.1
HELD_S = 0.5
_JUST_SENT_MS = 3000


class Observation(NamedTuple):
    """One poll learns this about an agent and its mail."""

    gone: bool = False  # its process has ended, or its seat has left this node
    taken: bool = False  # there is evidence for the last notice, even if that had lapsed
    in_flight: bool = False  # a notice was sent, and is neither confirmed nor lapsed
    sent_ms_ago: float = 0
    idle_ms: float = 0  # since that notice was sent or the agent was last busy, whichever is later
    due: bool = False  # it has something to be told, and the budget allows a wake
    reachable: bool = False  # some route can start a turn
    ready: bool = False  # and may do so now: the agent is idle, with no draft or dialog

    @property
    def overdue(self) -> bool:
        return self.in_flight and abs(self.idle_ms) >= CONFIRM_TIMEOUT_MS


class WakeState(NamedTuple):
    """This is one row of the table."""

    name: str
    applies: Callable[[Observation], bool]
    action: Literal["end binding", "confirm", "lapse", "deliver", "wait"]
    next_poll_s: float | None  # None leaves it to the slow timer


# The first row that applies is the agent's state.
STATES = (
    WakeState("gone", lambda o: o.gone, "end binding", None),
    WakeState("notice taken", lambda o: o.taken, "confirm", 0.0),
    WakeState("notice overdue", lambda o: o.overdue, "lapse", 0.0),
    WakeState("just sent", lambda o: o.in_flight and o.sent_ms_ago < _JUST_SENT_MS, "wait", SOON_S),
    WakeState("awaiting evidence", lambda o: o.in_flight, "wait", HELD_S),
    WakeState("nothing to tell", lambda o: not o.due, "wait", None),
    WakeState("unreachable", lambda o: not o.reachable, "wait", None),
    WakeState("not ready", lambda o: not o.ready, "wait", HELD_S),
    WakeState("ready", lambda o: True, "deliver", SOON_S / 5),
)


def state_of(observed: Observation) -> WakeState:
    return next(state for state in STATES if state.applies(observed))
