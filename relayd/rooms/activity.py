"""Who is typing in a room, and whether any browser is watching it. None of this is logged."""

import time
from contextlib import suppress

import msgspec

from relayd.daemon.runtime import Runtime
from relayd.rooms.directory import Room
from relayd_sync.events import Hash
from relayd_sync.signals import Signal
from relayd_sync.worker import Pulse

_KIND = "room.activity"
TYPING_S = 4.0  # a page says so again, sooner than this, while the keys move
_MAX_ENTRIES = 2000


class _Said(msgspec.Struct):
    room: Hash
    typist: str | None = None  # a seat of the origin; None when someone is only watching


class Activity:
    def __init__(self, runtime: Runtime) -> None:
        self.changed = Pulse()  # someone is typing; their stopping is only time passing
        self._signals, self._me = runtime.engine.signals, runtime.store.key.public
        self._at: dict[tuple[bytes, bytes, bytes, str | None], float] = {}
        self._signals.handlers[_KIND] = self._hear

    def say(self, room: Room, typist: str | None = None) -> None:
        said = _Said(room.id, typist)
        self._note(room.team, self._me, said)
        self._signals.send(room.team, _KIND, msgspec.msgpack.encode(said))

    def typists(self, room: Room) -> list[tuple[str, bytes]]:
        """Each is a seat's stored name, and its node."""
        since = time.monotonic() - TYPING_S
        return [
            (seat, node) for (node, seat), at in self._about(room).items() if seat and at > since
        ]

    def last_watched(self, room: Room) -> float:
        """By the monotonic clock; 0 if not since the daemon started."""
        return max(self._about(room).values(), default=0.0)

    def _about(self, room: Room) -> dict[tuple[bytes, str | None], float]:
        return {key[2:]: at for key, at in self._at.items() if key[:2] == (room.team, room.id)}

    def _hear(self, signal: Signal) -> None:
        with suppress(msgspec.ValidationError):
            self._note(
                signal.team, signal.origin, msgspec.msgpack.decode(signal.payload, type=_Said)
            )

    def _note(self, team: bytes, origin: bytes, said: _Said) -> None:
        key = (team, said.room, origin, said.typist and said.typist[:65])
        self._at.pop(key, None)
        self._at[key] = time.monotonic()
        if len(self._at) > _MAX_ENTRIES:
            del self._at[next(iter(self._at))]
        if said.typist:
            self.changed.beat()
