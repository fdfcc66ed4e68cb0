"""This module runs a form's action once for each key, however often the browser sends it."""

import asyncio
import hashlib
import hmac
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from relayd.common.home import Home
from relayd_api.web.page_types import FormResult
from relayd_api.web.waiting_actions import WITHDRAWN
from relayd_auth.errors import RelaydError
from relayd_auth.files import write_atomically

_MOST_KEPT = 500
_MAX_RESULT_BYTES = 4096  # A larger one is a page of text, which can be read again.


class KeySpent(RelaydError):
    """The browser takes this status as its sign to make a new key."""

    http_status = 409


class _Submission(msgspec.Struct, array_like=True):
    digest: str
    is_done: bool = False
    go: str = ""


class Submissions:
    """Only hashes reach the disk, so erasing a text leaves nothing of it here."""

    def __init__(self, home: Home) -> None:
        self._path = home / "web-forms.json"
        self._running: dict[str, asyncio.Event] = {}
        self._results: dict[str, FormResult] = {}
        self._kept: dict[str, _Submission] = {}
        with suppress(FileNotFoundError, ValueError), open(self._path, "rb") as file:
            self._kept = msgspec.json.decode(file.read(), type=dict[str, _Submission])

    async def once(
        self, key: str, content: bytes, run: Callable[[], Awaitable[FormResult]], *, is_keyed: bool
    ) -> FormResult:
        """`is_keyed` says that the operation has a key too, so it is safe to run after a crash."""
        digest = hmac.new(key.encode(), content, "sha256").hexdigest()[:32]
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        while running := self._running.get(name):
            await running.wait()
        earlier = self._kept.get(name)
        if earlier and (earlier.is_done or not is_keyed or earlier.digest != digest):
            return self._repeat(name, earlier, digest)
        self._running[name], self._kept[name] = asyncio.Event(), _Submission(digest)
        self._save()
        try:
            result = await run()
        except Exception:
            self._kept.pop(name, None)
            raise
        except asyncio.CancelledError as cancelled:
            if cancelled.args == (WITHDRAWN,):
                self._kept.pop(name, None)
            raise
        else:
            if len(msgspec.json.encode(result)) > _MAX_RESULT_BYTES and result.data:
                self._kept.pop(name, None)
            else:
                self._kept[name], self._results[name] = _Submission(digest, True, result.go), result
            return result
        finally:
            self._save()
            self._running.pop(name).set()

    def _repeat(self, name: str, earlier: _Submission, digest: str) -> FormResult:
        if not earlier.is_done:
            raise KeySpent(
                "The node stopped during your earlier try, which may have gone through.",
                "Check, and send this again if it did not.",
            )
        if earlier.digest != digest:
            raise KeySpent(
                "Your earlier try did go through, so this changed one was not sent.",
                "Send it again if you want both.",
            )
        return self._results.get(name) or FormResult("That had gone through.", earlier.go)

    def _save(self) -> None:
        for name in list(self._kept)[:-_MOST_KEPT]:
            del self._kept[name]
            self._results.pop(name, None)
        with suppress(OSError):  # A full disk must not keep a person from stopping an agent.
            write_atomically(self._path, msgspec.json.encode(self._kept))
