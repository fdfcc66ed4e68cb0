"""This module tracks who is typing in a room, and whether any browser is watching it.

None of this is logged.
"""

import time
from contextlib import suppress

import msgspec

from relayd.daemon.runtime import Runtime
from relayd.rooms.directory import Room
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.async_store import Notifier
from relayd_sync.storage.events import Hash

_KIND = "room.activity"
TYPING_S = 4.0  # a page says so again, sooner than this, while the keys move
_MAX_ENTRIES = 2000


class _ActivitySignal(msgspec.Struct):
    room: Hash
    typist: str | None = None  # a seat of the origin; None when someone is only watching


class RoomActivity:
    def __init__(self, runtime: Runtime) -> None:
        self.changed = Notifier()  # someone is typing; their stopping is only time passing
        self._signals, self._me = runtime.engine.signals, runtime.store.key.public
        self._last_seen: dict[tuple[bytes, bytes, bytes, str | None], float] = {}
        self._signals.handlers[_KIND] = self._on_signal

    def publish(self, room: Room, typist: str | None = None) -> None:
        said = _ActivitySignal(room.id, typist)
        self._record(room.team, self._me, said)
        self._signals.send(room.team, _KIND, msgspec.msgpack.encode(said))

    def typists(self, room: Room) -> list[tuple[str, bytes]]:
        """Each is a seat's stored name, and its node."""
        since = time.monotonic() - TYPING_S
        return [
            (seat, node)
            for (node, seat), at in self._last_seen_in(room).items()
            if seat and at > since
        ]

    def last_watched(self, room: Room) -> float:
        """By the monotonic clock; 0 if not since the daemon started."""
        return max(self._last_seen_in(room).values(), default=0.0)

    def _last_seen_in(self, room: Room) -> dict[tuple[bytes, str | None], float]:
        return {
            key[2:]: at for key, at in self._last_seen.items() if key[:2] == (room.team, room.id)
        }

    def _on_signal(self, signal: Signal) -> None:
        with suppress(msgspec.ValidationError):
            self._record(
                signal.team,
                signal.origin,
                msgspec.msgpack.decode(signal.payload, type=_ActivitySignal),
            )

    def _record(self, team: bytes, origin: bytes, said: _ActivitySignal) -> None:
        key = (team, said.room, origin, said.typist and said.typist[:65])
        self._last_seen.pop(key, None)
        self._last_seen[key] = time.monotonic()
        if len(self._last_seen) > _MAX_ENTRIES:
            del self._last_seen[next(iter(self._last_seen))]
        if said.typist:
            self.changed.notify()
