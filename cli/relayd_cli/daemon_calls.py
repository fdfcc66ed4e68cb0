"""This module lets a command call the daemon, which is first started or replaced if need be."""

from collections.abc import Iterator
from typing import Any, TypeVar

from relayd_cli.ipc.remote_call import read_results
from relayd_cli.options import open_node
from relayd_cli.output import print_stderr

T = TypeVar("T")


def values_from_daemon(command: str, request: dict[str, Any], kind: type[T]) -> Iterator[T]:
    from relayd.daemon import lifecycle  # It is slow to import, and `--help` does not need it.

    lifecycle.start(open_node())
    return read_results(command, request, kind, print_stderr)


def call_daemon(command: str, request: dict[str, Any], kind: type[T]) -> T:
    return next(values_from_daemon(command, request, kind))
