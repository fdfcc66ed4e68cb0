"""These are the settings of a worker, with their defaults and limits."""

import msgspec

DEFAULT_ATTEMPTS = 3
MAX_ATTEMPTS = 100
DEFAULT_RETRY_DELAY_S = 1
DEFAULT_GRACE_S = 10


class WorkerOptions(msgspec.Struct, frozen=True, kw_only=True):
    command: tuple[str, ...]
    as_json: bool = False  # stdin gets the whole message, and not only its body
    attempts: int = DEFAULT_ATTEMPTS
    retry_delay: float = DEFAULT_RETRY_DELAY_S  # doubled after each failure
    timeout: float | None = None
    grace: float = DEFAULT_GRACE_S  # for the current run, once the worker is told to stop
