"""This module gives the store the event kinds, tables and hooks of seats."""

from relayd.seats.events import SCHEMA, SeatChanged, SeatRenamed
from relayd.store.payloads import Feature

FEATURE = Feature(
    (SeatChanged, SeatRenamed),
    ("seat_changes", "mailboxes", "seat_names", "seat_uses"),
    SCHEMA,
    # These events cost more to apply, the more of them there are.
    weights={"seat": 25.0},
)
