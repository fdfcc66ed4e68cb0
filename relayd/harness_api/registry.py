"""The registry finds the installed harnesses, and keeps a broken one from harming the rest."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, reduce
from importlib import import_module
from typing import TypeVar

import msgspec

from relayd.common.problem import Problem
from relayd.harness_api.harness import Harness

T = TypeVar("T")

ENTRY_POINT_GROUP = "relayd.harnesses"
_faults: dict[str, str] = {}


@cache
def harnesses() -> Mapping[str, Harness]:
    """Return every harness that loads, by name and in the order of their names."""
    found: dict[str, Harness] = {}
    for name, reference in _entry_points():
        with catch_plugin_errors(name):
            if name in found:
                raise ValueError(f"{reference} has the name of another harness")
            found[name] = _validated(name, _resolve(reference))
    return dict(sorted(found.items()))


def find_harness(name: str | None) -> Harness | None:
    return harnesses().get(name or "")


def load_part(harness: Harness, reference: str | None, base: type[T]) -> T | None:
    """Make an instance of a harness's "module:Class". Return None if it has none or is broken."""
    if reference:
        with catch_plugin_errors(harness.name):
            kind = _resolve(reference)
            if not (isinstance(kind, type) and issubclass(kind, base)):
                raise TypeError(f"{reference} is not a subclass of {base.__name__}")
            return kind()
    return None


@contextmanager
def catch_plugin_errors(name: str) -> Iterator[None]:
    """Keep an error in a harness's code for `plugin_problems`, and go on after the block."""
    try:
        yield
    except (Exception, SystemExit) as error:
        _faults.setdefault(name, f"{type(error).__name__}: {error}".rstrip("."))


def plugin_problems() -> list[Problem]:
    """Name each harness whose code has failed in this process."""
    harnesses()
    return [
        Problem(
            f"The harness plugin {name} is broken: {fault}.",
            "Upgrade or uninstall the package that provides it.",
        )
        for name, fault in sorted(_faults.items())
    ]


def _validated(name: str, harness: object) -> Harness:
    if not isinstance(harness, Harness) or harness.name != name:
        raise TypeError(f"its entry point is not a Harness named {name!r}")
    return msgspec.convert(msgspec.to_builtins(harness), Harness)


def _resolve(reference: str) -> object:
    module, _, attribute = reference.partition(":")
    return reduce(getattr, attribute.strip().split("."), import_module(module.strip()))


def _entry_points() -> list[tuple[str, str]]:
    """Read the group's names and references, relayd's own first.

    Importing importlib.metadata would take longer than all the rest of a `send`.
    """
    packages: dict[str, str] = {}
    for folder in sys.path:
        with suppress(OSError):
            for entry in os.listdir(folder or "."):
                if entry.endswith((".dist-info", ".egg-info")):
                    package = os.path.splitext(entry)[0].partition("-")[0].lower()
                    packages.setdefault(package, os.path.join(folder, entry, "entry_points.txt"))
    in_order = sorted(packages, key=lambda package: (package != "relayd", package))
    return [point for package in in_order for point in _read_group(packages[package])]


def _read_group(path: str) -> Iterator[tuple[str, str]]:
    try:
        with open(path, "rb") as file:
            text = file.read().decode(errors="replace")
    except OSError:
        return
    for line in map(str.strip, text.partition(f"[{ENTRY_POINT_GROUP}]")[2].splitlines()):
        if line.startswith("["):
            return
        name, equals, reference = line.partition("=")
        if equals and not line.startswith(("#", ";")):
            yield name.strip(), reference.partition("[")[0].strip()
