"""One-time links, and the sessions that they open. Only a hash of either is kept."""

import hashlib
import secrets
import time

import msgspec

from relayd.home import Home
from relayd_auth.errors import Unauthenticated
from relayd_auth.files import write_atomically
from relayd_sync.worker import Pulse

LINK_LASTS_S = 300
SESSION_LASTS_S = 30 * 86400
HOW_TO_LOG_IN = "Run `relayd web` at a terminal on that machine for a new link."


class _Kept(msgspec.Struct):
    """A file apart from the store, so that restoring a backup revives no session."""

    port: int = 0
    sessions: dict[str, float] = {}  # when each ends


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _unexpired(ends: dict[str, float]) -> dict[str, float]:
    return {each: end for each, end in ends.items() if end > time.time()}


class Logins:
    def __init__(self, home: Home) -> None:
        self.changed = Pulse()
        self._path = home / "web.json"
        self._links: dict[str, float] = {}
        try:
            with open(self._path, "rb") as file:
                self._kept = msgspec.json.decode(file.read(), type=_Kept)
        except (FileNotFoundError, ValueError):
            self._kept = _Kept()

    @property
    def port(self) -> int:
        return self._kept.port

    @property
    def count(self) -> int:
        return len(_unexpired(self._kept.sessions))

    def keep_port(self, port: int) -> None:
        self._keep(port, self._kept.sessions)

    def new_code(self) -> str:
        code = secrets.token_urlsafe(24)
        self._links = _unexpired(self._links) | {_hashed(code): time.time() + LINK_LASTS_S}
        return code

    def redeem(self, code: str) -> str:
        """Return the new session's secret."""
        if self._links.pop(_hashed(code), 0) < time.time():
            raise Unauthenticated("This link has been used, or has expired.", HOW_TO_LOG_IN)
        session = secrets.token_urlsafe(32)
        opened = {_hashed(session): time.time() + SESSION_LASTS_S}
        self._keep(self.port, self._kept.sessions | opened)
        return session

    def discard(self, code: str) -> None:
        self._links.pop(_hashed(code), None)

    def admits(self, session: str) -> bool:
        return self._kept.sessions.get(_hashed(session), 0) > time.time()

    def end(self, session: str) -> None:
        ended = _hashed(session)
        self._keep(self.port, {k: v for k, v in self._kept.sessions.items() if k != ended})

    def end_all(self) -> int:
        """Return how many sessions there were. Unused links end too."""
        count, self._links = self.count, {}
        self._keep(self.port, {})
        return count

    def _keep(self, port: int, sessions: dict[str, float]) -> None:
        kept = _Kept(port, _unexpired(sessions))
        write_atomically(self._path, msgspec.json.encode(kept))
        self._kept = kept
        self.changed.beat()
