"""This module gives the store the event kinds, tables and hooks of teams."""

from relayd.store.payloads import Feature
from relayd.teams.events import (
    SCHEMA,
    AdminAppointed,
    AdminDismissed,
    NodeAdmitted,
    NodeLeft,
    NodeRemoved,
    NodeRenamed,
    NodeReturned,
    TeamFounded,
)

FEATURE = Feature(
    (
        TeamFounded,
        NodeAdmitted,
        NodeRemoved,
        NodeRenamed,
        NodeLeft,
        NodeReturned,
        AdminAppointed,
        AdminDismissed,
    ),
    ("roster_acts", "members", "roster_digests"),
    SCHEMA,
    # These events cost more to apply, the more of them there are.
    weights={"team": 25.0},
)
