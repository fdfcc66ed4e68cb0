"""This module defines what a module of pages declares. docs/web.md shows how the parts fit."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from relayd.daemon.runtime import Runtime
from relayd_api.web.page_request import PageRequest
from relayd_sync.storage.async_store import Notifier

TemplateContext = dict[str, Any]


class PageEvent(NamedTuple):
    """An event reaches the page's script as the DOM event `relayd:NAME`, with `data` as
    its detail.
    """

    name: str
    data: Any
    id: str | None = None  # comes back as `PageRequest.resume` when the tab reconnects


class WebPage(NamedTuple):
    path: str
    template: str
    load: Callable[[PageRequest], Awaitable[TemplateContext]]
    nav: str = ""  # the header's entry that it is under; the first page with it is the link
    events: Callable[[PageRequest], AsyncIterator[PageEvent]] | None = (
        None  # runs while the tab is visible
    )
    notifiers: Callable[[Runtime], Sequence[Notifier]] = lambda runtime: ()  # beyond the site's


class FormResult(msgspec.Struct):
    say: str = ""
    go: str = ""  # a page to move to
    data: Any = None  # for the page's script
    follow: str = ""  # an action that is asked until it gives no `follow`, and replaces `say`
    failed: bool = False  # what was followed has ended badly


class FormAction(NamedTuple):
    """An action is what a form posts to. It is cancelled if the browser leaves."""

    path: str
    run: Callable[[PageRequest], Awaitable[FormResult]]
