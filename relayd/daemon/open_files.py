"""This module raises the daemon's limit on open files, and says when it is near."""

import resource
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import psutil

from relayd.common.home import Home
from relayd.common.problem import Problem
from relayd.daemon.record import DaemonRecord
from relayd.system.processes import open_file_limit_of
from relayd_sync.util.cache_files import read_cache, write_cache

_WANTED_LIMIT = 8192  # macOS refuses a soft limit over 10,240, whatever the hard one is
_WARNING_SHARE = 0.75  # below the share at which listeners start to close idle connections
_FILE = "daemon.limits"


class _OpenFileLimit(msgspec.Struct):
    """The daemon notes its own limit, since macOS tells no process the limits of another."""

    descriptors: int = 0


def open_file_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def raise_open_file_limit(home: Home) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = _WANTED_LIMIT if hard == resource.RLIM_INFINITY else min(_WANTED_LIMIT, hard)
    if 0 <= soft < allowed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    write_cache(home / _FILE, msgspec.msgpack.encode(_OpenFileLimit(open_file_limit())))


def descriptor_problems(home: Home, daemon: DaemonRecord | None) -> Iterator[Problem]:
    """Counted from outside, since a daemon with no descriptor left cannot write a report."""
    if daemon is None:
        return
    try:
        used = psutil.Process(daemon.pid).num_fds()
        limit = (
            open_file_limit_of(daemon.pid) or read_cache(home / _FILE, _OpenFileLimit).descriptors
        )
    except (psutil.Error, OSError):
        return
    if 0 < limit * _WARNING_SHARE <= used:
        yield Problem(
            f"The daemon has {used:,} files and connections open, near its limit of {limit:,}. "
            "It closes idle HTTP connections, and may refuse new ones.",
            f"End the clients that hold them (`lsof -p {daemon.pid}`), or raise `ulimit -Hn` "
            "and run `relayd down` and `relayd up`.",
        )
