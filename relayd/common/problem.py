"""A problem is what `status`, `doctor` and `verify` report."""

import msgspec


class Problem(msgspec.Struct):
    what: str
    fix: str
    team: str | None = None
