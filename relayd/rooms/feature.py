"""This module gives the store the event kinds, tables and hooks of rooms."""

from relayd.rooms.events import SCHEMA, RoomJoined, RoomOpened, SeatPinned
from relayd.store.payloads import Feature

FEATURE = Feature(
    (RoomOpened, RoomJoined, SeatPinned),
    ("rooms", "room_seats"),
    SCHEMA,
)
