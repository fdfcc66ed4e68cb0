"""Which programs are agents."""

from typing import Any

from relayd import config
from relayd.home import Home
from relayd.seats.processes import Ancestor

WORKER = "worker"
_BUILT_IN = {"claude": "claude", "codex": "codex", "opencode": "opencode"}


class _Harness(config.Section, frozen=True):
    programs: tuple[str, ...] = ()
    screen: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it); the wake gate reads this


def harness_by_program(home: Home) -> dict[str, str]:
    described = config.section(home, "harness", dict[str, _Harness])
    return _BUILT_IN | {
        program: name
        for name, harness in described.items()
        for program in harness.programs or [name]
    }


def agents_in(home: Home, ancestors: list[Ancestor]) -> list[tuple[str, Ancestor]]:
    """Each harness among these, nearest first. A script that only starts one is not another."""
    harnesses, found = harness_by_program(home), []
    for below, ancestor in zip([None, *ancestors], ancestors, strict=False):
        is_binary = below and below.program == ancestor.program and not below.is_interpreted
        if ancestor.program in harnesses and not (is_binary and ancestor.is_interpreted):
            found.append((harnesses[ancestor.program], ancestor))
    return found
