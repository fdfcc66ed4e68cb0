"""This module computes the build: a digest of the installed code, which differs even where the
version does not.
"""

import hashlib
import os
import sys
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

PACKAGES = ("relayd", "relayd_api", "relayd_auth", "relayd_cli", "relayd_sync")
# What Python or an editor leaves beside the code is no part of it.
_SUFFIXES = (".py", ".html", ".css", ".js", ".toml")


def installed_build() -> str:
    """Of what is on disk now: relayd's files, where they are, and the libraries' versions."""
    libraries = Path(msgspec.__file__).resolve().parents[1].glob("*.dist-info")
    digest = hashlib.sha256(repr((sys.version, sorted(each.name for each in libraries))).encode())
    for path in sorted(_files()):
        with suppress(FileNotFoundError):
            found = os.stat(path)
            digest.update(_digest_of(path, found.st_ctime_ns, found.st_size))
    return digest.hexdigest()[:12]


def _files() -> list[str]:
    specs = filter(None, map(find_spec, PACKAGES))
    return [
        os.path.join(folder, name)
        for spec in specs
        for root in spec.submodule_search_locations or ()
        for folder, _, names in os.walk(os.path.realpath(root))
        for name in names
        if name.endswith(_SUFFIXES) and not name.startswith(".")
    ]


@lru_cache(maxsize=4096)
def _digest_of(path: str, changed_ns: int, size: int) -> bytes:
    """The time and size are the cache's key, so that the daemon reads a file only once."""
    with open(path, "rb") as file:
        return hashlib.sha256(os.fsencode(path) + file.read()).digest()
