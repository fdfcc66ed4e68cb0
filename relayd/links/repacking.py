"""This module packs the relayd that is running, however it was installed, for another machine."""

import hashlib
import io
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import relayd
from relayd.daemon.build import PACKAGES
from relayd.system.services.base import templates_folder

_TEMPLATES = "relayd/system/services/deploy"
_LEFTOVERS = (".pyc", ".orig", ".rej", "~")


class PackedBuild:
    """A packed build is relayd's files as they are now, and the versions of its libraries."""

    def __init__(self) -> None:
        own = metadata.distribution("relayd")
        self._required = [Requirement(line) for line in own.requires or ()]
        self._libraries = _installed_libraries(self._required)
        self._files = {name: file.read_bytes() for name, file in _own_files()}
        info = f"relayd-{relayd.__version__}.dist-info"
        self._files[f"{info}/entry_points.txt"] = (own.read_text("entry_points.txt") or "").encode()
        versions = sorted((name, each.version) for name, each in self._libraries.items())
        digest = hashlib.sha256(repr(versions).encode())
        for name, content in sorted(self._files.items()):
            digest.update(name.encode() + hashlib.sha256(content).digest())
        self._files[f"{info}/METADATA"] = (own.read_text("METADATA") or "").encode()
        self.id = f"{relayd.__version__}-{digest.hexdigest()[:12]}"

    def pins(self, platform: Mapping[str, str], extra: str = "") -> list[str]:
        """The versions here, except where relayd requires another on that platform or extra."""
        pins = {name: f"{name}=={each.version}" for name, each in self._libraries.items()}
        for each in self._required:
            name = canonicalize_name(each.name)
            applies = each.marker and each.marker.evaluate({**platform, "extra": extra})
            here = self._libraries.get(name)
            if applies and not (here and each.specifier.contains(here.version)):
                pins[name] = f"{name}{each.specifier}"
        return sorted(pins.values())

    def archive(self, *, libraries: bool = False, pip: Path | None = None) -> bytes:
        packed = io.BytesIO()
        how = zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(packed, "w", how, compresslevel=1, strict_timestamps=False) as archive:
            for name, content in self._files.items():
                archive.writestr(f"packages/{name}", content)
            for library in self._libraries.values() if libraries else ():
                for file in library.files or ():
                    found = str(file.locate())
                    if file.parts[0] != ".." and file.suffix != ".pyc" and os.path.exists(found):
                        archive.write(found, f"packages/{file}")
            if pip:
                archive.write(pip, "scratch/pip.whl")
        return packed.getvalue()


def _own_files() -> Iterator[tuple[str, Path]]:
    roots = {_TEMPLATES: templates_folder()}
    for package in PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin
        roots[package] = Path(spec.origin).parent
    for prefix, root in roots.items():
        for file in root.rglob("*"):
            inside = file.relative_to(root)
            hidden = any(part.startswith((".", "__pycache__")) for part in inside.parts)
            if file.is_file() and not hidden and not file.name.endswith(_LEFTOVERS):
                yield f"{prefix}/{inside}", file


def _installed_libraries(required: list[Requirement]) -> dict[str, metadata.Distribution]:
    """All that relayd needs, directly or not, and each of its extras that is installed."""
    found: dict[str, metadata.Distribution] = {}
    seen: set[tuple[str, str]] = set()

    def add(requirements: list[Requirement], extra: str) -> None:
        for each in requirements:
            if each.marker and not each.marker.evaluate({"extra": extra}):
                continue
            name = canonicalize_name(each.name)
            for wanted in ("", *each.extras):
                if (name, wanted) not in seen:
                    seen.add((name, wanted))
                    with suppress(metadata.PackageNotFoundError):
                        found[name] = metadata.distribution(name)
                        add([Requirement(line) for line in found[name].requires or ()], wanted)

    add(required, "nats")
    add(required, "notify")
    return found
