"""What a module of pages declares. docs/web.md shows how the parts fit."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from relayd.daemon.runtime import Runtime
from relayd_api.web.visit import Visit
from relayd_sync.worker import Pulse

Context = dict[str, Any]


class Event(NamedTuple):
    """It reaches the page's script as the DOM event `relayd:NAME`, with `data` as its detail."""

    name: str
    data: Any
    id: str | None = None  # comes back as `Visit.resume` when the tab reconnects


class Page(NamedTuple):
    path: str
    template: str
    load: Callable[[Visit], Awaitable[Context]]
    nav: str = ""  # the header's entry that it is under; the first page with it is the link
    events: Callable[[Visit], AsyncIterator[Event]] | None = None  # runs while the tab is visible
    pulses: Callable[[Runtime], Sequence[Pulse]] = lambda runtime: ()  # beyond the site's


class Done(msgspec.Struct):
    say: str = ""
    go: str = ""  # a page to move to
    data: Any = None  # for the page's script


class Action(NamedTuple):
    """What a form posts to. It is cancelled if the browser leaves."""

    path: str
    run: Callable[[Visit], Awaitable[Done]]
