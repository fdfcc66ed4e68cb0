"""This module limits how often a home's processes, together, log in to one SSH server.

`ufw limit ssh` blocks an address at its sixth connection in 30 s. OpenSSH's PerSourcePenalties
blocks one whose refused logins, at 5 s each, add up to more than 15 s. Both lock the owner out too.
"""

import fcntl
import logging
import math
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec

from relayd_sync.storage.log import Log
from relayd_sync.util.cache_files import read_cache

logger = logging.getLogger("relayd")

_WINDOW_S = 32.0  # a login reaches its server a little after it is counted
_MAX_LOGINS = 4
_MAX_RETRIES = 3  # so that retries leave a login for a command that somebody waits for
_REFUSAL_WINDOW_S = 15.0
_MAX_REFUSALS = 2


class _RecentLogins(msgspec.Struct):
    """These are hosts and monotonic times, which are the same in every process."""

    logins: list[tuple[str, float]] = []
    refusals: list[tuple[str, float]] = []


class LoginLimiter:
    """The limiter keeps recent logins in a file. `hosts` names a host once for each hop."""

    def __init__(self, log: Log) -> None:
        self._path = os.path.join(os.path.dirname(log.db.connection.filename), "logins")

    def reserve(self, hosts: Sequence[str], *, retry: bool = False) -> float:
        """Count a login and return 0, or return the seconds to wait before asking again."""
        if not hosts:
            return 0.0
        most = _MAX_RETRIES if retry else _MAX_LOGINS
        with self._recent() as (recent, now):
            ready = now
            for host, hops in Counter(hosts).items():
                ready = max(
                    ready,
                    _newest_excess_at(max(0, most - hops), recent.logins, host) + _WINDOW_S,
                    _newest_excess_at(_MAX_REFUSALS - 1, recent.refusals, host) + _REFUSAL_WINDOW_S,
                )
            if ready == now:
                recent.logins += [(host, now) for host in hosts]
            return ready - now

    def wait(self, hosts: Sequence[str]) -> None:
        """Reserve a login for a command, which says why it waits."""
        while seconds := self.reserve(hosts):
            logger.warning("%s", describe_wait(seconds))
            time.sleep(seconds)

    def cancel(self, hosts: Sequence[str]) -> None:
        """The login that was reserved last never left this machine."""
        with self._recent() as (recent, _):
            for host in hosts:
                if own := [login for login in recent.logins if login[0] == host]:
                    recent.logins.remove(own[-1])

    def refused(self, hosts: Sequence[str]) -> None:
        with self._recent() as (recent, now):
            recent.refusals += [(host, now) for host in set(hosts)]

    @contextmanager
    def _recent(self) -> Iterator[tuple[_RecentLogins, float]]:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            recent, now = read_cache(self._path, _RecentLogins), time.monotonic()
            # A time in the future is from before a reboot.
            for entries in (recent.logins, recent.refusals):
                entries[:] = [entry for entry in entries if 0 <= now - entry[1] < _WINDOW_S]
            yield recent, now
            with suppress(OSError):  # a full disk must not stop the links
                os.ftruncate(descriptor, os.write(descriptor, msgspec.msgpack.encode(recent)))
        finally:
            os.close(descriptor)


def describe_wait(seconds: float) -> str:
    return (
        f"Waiting {math.ceil(seconds)} s before the next SSH login, since a server may lock out a "
        "machine that logs in too often."
    )


def _newest_excess_at(kept: int, entries: list[tuple[str, float]], host: str) -> float:
    """The time of the entry that has to expire for the host to have only so many."""
    times = [at for name, at in entries if name == host]
    return times[-kept - 1] if len(times) > kept else -math.inf
