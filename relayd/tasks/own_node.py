"""This module lets the daemon do work that needs both Git and the store, which no store job may."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from relayd.common.home import Home
from relayd.store.node import Node

T = TypeVar("T")


async def in_thread(home: Home, work: Callable[[Node], T]) -> T:
    """The work gets a connection of its own to the store, as a command has."""

    def run() -> T:
        with closing(Node.open(home)) as node:
            return work(node)

    return await asyncio.to_thread(run)
