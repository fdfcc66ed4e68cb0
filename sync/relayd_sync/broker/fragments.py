"""This module splits a packet to fit a broker's limit on a payload, and joins it again."""

import os

import msgspec

from relayd_sync.broker.packets import Count

_HEADER_BYTES = 32
_MAX_WAITING_BYTES = 16 * 1024 * 1024
_MAX_WAITING_PACKETS = 256


class _Fragment(msgspec.Struct, array_like=True):
    packet: bytes  # This id is random.
    offset: Count
    total: Count
    data: bytes


def split(packet: bytes, limit: int) -> list[bytes]:
    name, size = os.urandom(8), max(1, limit - _HEADER_BYTES)
    return [
        msgspec.msgpack.encode(_Fragment(name, at, len(packet), packet[at : at + size]))
        for at in range(0, len(packet), size)
    ]


class FragmentJoiner:
    """The joiner takes each packet's fragments in order, and forgets the oldest unfinished ones."""

    def __init__(self) -> None:
        self._waiting: dict[bytes, bytearray] = {}

    def add(self, raw: bytes) -> bytes | None:
        """Return the packet that this fragment completes."""
        try:
            fragment = msgspec.msgpack.decode(raw, type=_Fragment)
        except (ValueError, RecursionError):
            return None
        joined = self._waiting.get(fragment.packet, bytearray())
        if fragment.offset != len(joined):
            return None
        joined += fragment.data
        if len(joined) >= fragment.total:
            self._waiting.pop(fragment.packet, None)
            return bytes(joined)
        self._waiting[fragment.packet] = joined
        while (
            len(self._waiting) > _MAX_WAITING_PACKETS
            or sum(map(len, self._waiting.values())) > _MAX_WAITING_BYTES
        ):
            del self._waiting[next(iter(self._waiting))]
        return None
