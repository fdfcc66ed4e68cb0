"""This module keeps one-time links, and the sessions that they open.

Only a hash of either is kept.
"""

import hashlib
import secrets
import time

import msgspec

from relayd.common.home import Home
from relayd_auth.errors import Unauthenticated
from relayd_auth.files import write_atomically
from relayd_sync.storage.async_store import Notifier

LINK_TTL_S = 300
SESSION_TTL_S = 30 * 86400


class _SavedLogins(msgspec.Struct):
    """Logins are saved apart from the store, so that restoring a backup revives no session."""

    port: int = 0
    sessions: dict[str, float] = {}  # when each ends
    origin: str = ""
    proxied: dict[str, float] = {}  # the sessions that were opened at the origin


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _unexpired(ends: dict[str, float]) -> dict[str, float]:
    return {each: end for each, end in ends.items() if end > time.time()}


class BrowserLogins:
    def __init__(self, home: Home) -> None:
        self.changed = Notifier()
        self._path = home / "web.json"
        self._links: dict[str, float] = {}
        self._proxied_links: dict[str, float] = {}
        try:
            with open(self._path, "rb") as file:
                self._saved = msgspec.json.decode(file.read(), type=_SavedLogins)
        except (FileNotFoundError, ValueError):
            self._saved = _SavedLogins()

    @property
    def port(self) -> int:
        return self._saved.port

    @property
    def origin(self) -> str:
        return self._saved.origin

    @property
    def count(self) -> int:
        return len(_unexpired(self._saved.sessions | self._saved.proxied))

    def save_port(self, port: int) -> None:
        self._save(port=port)

    def save_origin(self, origin: str) -> None:
        """The sessions and links of the origin before it end."""
        if origin != self.origin:
            self._proxied_links = {}
            self._save(origin=origin, proxied={})

    def how_to_log_in(self, proxied: bool) -> str:
        command = f"relayd web --origin {self.origin}" if proxied else "relayd web"
        return f"Run `{command}` at a terminal on that machine for a new link."

    def new_code(self, proxied: bool = False) -> str:
        code = secrets.token_urlsafe(24)
        made = {_hashed(code): time.time() + LINK_TTL_S}
        if proxied:
            self._proxied_links = _unexpired(self._proxied_links) | made
        else:
            self._links = _unexpired(self._links) | made
        return code

    def is_for_proxy(self, code: str) -> bool:
        return _hashed(code) in self._proxied_links

    def redeem(self, code: str, proxied: bool = False) -> str:
        """Return the new session's secret."""
        if (self._proxied_links if proxied else self._links).pop(_hashed(code), 0) < time.time():
            raise Unauthenticated(
                "This link has been used, or has expired.", self.how_to_log_in(proxied)
            )
        session = secrets.token_urlsafe(32)
        opened = {_hashed(session): time.time() + SESSION_TTL_S}
        if proxied:
            self._save(proxied=_unexpired(self._saved.proxied) | opened)
        else:
            self._save(sessions=_unexpired(self._saved.sessions) | opened)
        return session

    def discard(self, code: str) -> None:
        for links in (self._links, self._proxied_links):
            links.pop(_hashed(code), None)

    def is_logged_in(self, session: str, proxied: bool = False) -> bool:
        sessions = self._saved.proxied if proxied else self._saved.sessions
        return sessions.get(_hashed(session), 0) > time.time()

    def end(self, session: str) -> None:
        ended = _hashed(session)
        self._save(
            sessions={k: v for k, v in self._saved.sessions.items() if k != ended},
            proxied={k: v for k, v in self._saved.proxied.items() if k != ended},
        )

    def end_all(self) -> int:
        """Return how many sessions there were. Unused links end too."""
        count, self._links, self._proxied_links = self.count, {}, {}
        self._save(sessions={}, proxied={})
        return count

    def _save(self, **changes: object) -> None:
        kept = msgspec.structs.replace(self._saved, **changes)
        write_atomically(self._path, msgspec.json.encode(kept))
        self._saved = kept
        self.changed.notify()
