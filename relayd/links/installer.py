"""This module puts this very build on another account, over one SSH login and with no root."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from packaging.version import Version

import relayd
from relayd.links.remote import RemoteHost
from relayd.links.repacking import PackedBuild
from relayd.links.ssh_session import REPLY_MARKER
from relayd.store.node import STORE_VERSION
from relayd.system import builds
from relayd_auth.errors import NotFound, Refused, RelaydError
from relayd_sync.broker.extra import has_nats

_STAGE_TIMEOUT_S = 900
_AGAIN = "then run this again."
# Dotfiles may print anything or never end, so each shell writes to a file and has five seconds.
_READ_DOTFILES = """
saved=$(mktemp) || saved=/dev/null;
for how in -i '-l -i'; do
  SAVED=$saved TMUX=/dev/null/none,0,0 TERM=screen-256color "${SHELL:-sh}" $how
    -c '/usr/bin/env >> "$SAVED"' </dev/null >/dev/null 2>&1 & shell=$!;
  (sleep 5; kill -9 $shell) </dev/null >/dev/null 2>&1 & timer=$!;
  wait $shell 2>/dev/null; kill $timer 2>/dev/null;
done;
RELAYD_SHELL_VARIABLES=$(grep -aiE '^(PATH|PIP_[A-Z_]*|[a-z]*_proxy)=' "$saved");
export RELAYD_SHELL_VARIABLES;
[ "$saved" = /dev/null ] || rm -f "$saved";
"""
# The first argument is the version of this side's Python, whose libraries could be carried over.
_FIND_PYTHON = """
folders=$(echo "$RELAYD_SHELL_VARIABLES" | sed -n 's/^PATH=//p' | while read -r line;
  do printf %s: "$line"; done)$PATH:$HOME/.local/bin:/opt/homebrew/bin;
preferred=python$1; shift; old=; IFS=:;
for name in $preferred python3 python3.15 python3.14 python3.13 python3.12 python3.11 python; do
  for folder in $folders "$HOME"/.pyenv/versions/*/bin "$HOME"/.local/share/uv/python/*/bin; do
    [ -x "$folder/$name" ] || continue;
    version=$(PATH=$folders "$folder/$name" -V 2>&1 </dev/null) || continue;
    case $version in
      *'Python 3.1'[1-9]*|*'Python 3.'[2-9][0-9]*) PATH=$folders exec "$folder/$name" "$@";;
      'Python '*) old=${old:-$version};;
    esac;
  done;
done;
"""


class FarAccount(msgspec.Struct):
    """This is what an account held before anything was installed."""

    home: str
    path: str  # of an interactive shell
    python: str
    platform: dict[str, str]
    pip_variables: dict[str, str]
    folder: str  # of the builds
    build: str | None
    version: str | None  # of that build
    other: str | None  # the command of a relayd that was installed another way
    other_version: str | None
    store_version: int | None
    uses_broker: bool
    linked: bool
    missing_folders: list[str]


class Installer:
    """An installer puts a build beside those that are there, and then switches to it."""

    def __init__(self, host: RemoteHost, show: Callable[[str], None]) -> None:
        self._host, self._show, self._where = host, show, host.destination

    @cached_property
    def build(self) -> PackedBuild:
        return PackedBuild()

    @cached_property
    def account(self) -> FarAccount:
        none = f"""echo; echo '{REPLY_MARKER}{{"old": "'"$old"'"}}'; exit 1"""
        script = " ".join(f"{_READ_DOTFILES}{_FIND_PYTHON}{none}".split())
        ours = builds.describe_python()["python_version"]
        answer = self._ask(["sh", "-c", script, "sh", ours], "survey")
        if "old" in answer:
            raise NotFound(
                f"{self._where} has {answer['old'] or 'no Python'}, and relayd needs Python 3.11 "
                "or later. Nothing was changed there.",
                f"Install one there (`uv python install` needs no root), {_AGAIN}",
            )
        return msgspec.convert(answer, FarAccount)

    @property
    def is_current(self) -> bool:
        return self.account.build == self.build.id

    @property
    def relayd(self) -> str:
        """The command line that runs whichever build is current."""
        return shlex.quote(f"{self.account.folder}/current/bin/relayd")

    def plan(self) -> str:
        if self.is_current:
            return f"keep relayd {self.build.id}, which is already installed"
        before = self.account.build or self.account.other
        instead = f", to be used in place of {before}" if before else ""
        return f"install relayd {self.build.id} in {self.account.folder}{instead}"

    def stage(self) -> str:
        """Put the build beside the current one, and return a command line that runs it."""
        account = self.account
        if not self.is_current:
            self._show(f"Installing relayd {self.build.id} on {self._where}.")
            archive = self.build.archive(pip=builds.bundled_pip())  # in case it has none
            pins = self.build.pins(account.platform, "nats" if account.uses_broker else "")
            if refusal := self._stage(archive, pins):
                self._stage_with_libraries(refusal)
        python = f"{account.folder}/{self.build.id}/bin/python"
        return shlex.join([python, "-P", "-m", "relayd_cli"])

    def switch(self) -> None:
        if not (self.is_current and self.account.linked):
            left = f"The new build is left in {self.account.folder}."
            self._change("switch", left, build=self.build.id)
        self._host.relayd = self.relayd

    def undo(self) -> None:
        """Go back to the build or command that was there, and delete the new build."""
        account = self.account
        self._change(
            "undo",
            f"The new build may be left in {account.folder}.",
            build=self.build.id,
            previous=account.build,
            linked=account.linked,
            missing_folders=account.missing_folders,
        )

    def install(self) -> bool:
        """Return whether the build is new there."""
        self._require_same_version()
        self.stage()
        self.switch()
        if not self.is_current and f"{self.account.home}/.local/bin" not in self.account.path:
            self._show(f"To type `relayd` on {self._where}, add ~/.local/bin to its PATH.")
        return not self.is_current

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Install, and make a later error say what is left there."""
        changed = self.install()
        try:
            yield
        except RelaydError as error:
            if not changed:
                raise
            raise error.with_cause(
                f"{error.cause}\nrelayd stays installed on {self._where}, in "
                f"{self.account.folder}; `relayd uninstall` there removes it."
            ) from None

    def _require_same_version(self) -> None:
        """Another version may mean another store, which only an upgrade backs up."""
        there = self.account.version or self.account.other_version
        if there and there != relayd.__version__:
            newer = Version(there) > Version(relayd.__version__)
            if not (newer or self.account.build) and self.account.store_version == STORE_VERSION:
                return  # `uninstall` has put back a release that can no longer open the store.
            then = "Upgrade this machine." if newer else "Then run `relayd peer upgrade`."
            raise Refused(
                f"{self._where} has relayd {there}, and this is {relayd.__version__}. "
                "Nothing was changed there.",
                f"Add it without --install. {then}",
            )

    def _stage_with_libraries(self, refusal: str) -> None:
        ours, theirs = builds.describe_python(), self.account.platform
        if ours != theirs:
            kind = "Python {python_version} on {sys_platform} {platform_machine}"
            raise Refused(
                f"{self._where} cannot get relayd's libraries from a package index: {refusal}\n"
                f"Those here are for {kind.format(**ours)}, and it has {kind.format(**theirs)}. "
                "Nothing was changed there.",
                f"Give pip there an index that it can reach (PIP_INDEX_URL), {_AGAIN}",
            )
        if self.account.uses_broker and not has_nats():
            raise Refused(
                f"{self._where} cannot get relayd's libraries from a package index: {refusal}\n"
                "It uses a broker, whose libraries are not here. Nothing was changed there.",
                f"Install relayd here with its extra, as '.[nats]' from a clone, {_AGAIN}",
            )
        archive = self.build.archive(libraries=True)
        size = f"{len(archive) / 1e6:.0f} MB"
        self._show(f"pip there did not get the libraries, so they are copied from here ({size}).")
        self._stage(archive, [])

    def _stage(self, archive: bytes, pins: list[str]) -> str:
        """Return why the libraries did not come from that machine's package index, if so."""
        answer = self._change(
            "stage",
            "Nothing was changed there.",
            archive,
            build=self.build.id,
            version=relayd.__version__,
            pins=pins,
            pip_variables=self.account.pip_variables,
            missing_folders=self.account.missing_folders,
        )
        return str(answer.get("pip_said", ""))

    def _change(self, step: str, left: str, data: bytes = b"", **given: object) -> dict[str, Any]:
        """`left` says what a step that reports its own failure leaves behind."""
        try:
            answer = self._ask([self.account.python], step, data, **given)
        except RelaydError as error:
            raise type(error)(
                f"{error.cause}\nThe installation was cut short. Files may be left in "
                f"{self.account.folder} there.",
                "Run this again, which uses or removes them.",
            ) from None
        if "error" in answer:
            raise RelaydError(
                f"Installing on {self._where} failed: {answer['error']}. {left}",
                f"Check that {self.account.folder} can be written and has 300 MB free, {_AGAIN}",
            )
        return answer

    def _ask(
        self, python: list[str], step: str, data: bytes = b"", **given: object
    ) -> dict[str, Any]:
        source = Path(builds.__file__).read_bytes()
        start = f"import sys; exec(sys.stdin.buffer.read({len(source)}))"
        line = self._host.stream(
            shlex.join([*python, "-I", "-c", start, REPLY_MARKER]),
            source + msgspec.json.encode([step, given, len(data)]) + b"\n" + data,
            _STAGE_TIMEOUT_S if data else None,
        )
        return msgspec.json.decode(line, type=dict[str, Any])
