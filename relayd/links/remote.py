"""This module reaches another machine through the user's own SSH."""

import os
import shlex
from collections.abc import Callable

from relayd.links.peers import parse_command
from relayd.links.ssh_session import REPLY_MARKER, SshSession
from relayd_auth.errors import BadInput, NotFound
from relayd_sync.transport.carriers import NO_AGENT
from relayd_sync.transport.dials import Dial
from relayd_sync.transport.login_limit import LoginLimiter
from relayd_sync.transport.openssh import ssh_options

_ONE_COMMAND = ("RemoteCommand=none", "ClearAllForwardings=yes", "ConnectTimeout=8")
# A shared master connection would hide that the link cannot log in by itself.
_UNATTENDED = (
    *("BatchMode=yes", "ControlMaster=no", "ControlPath=none", "ForwardAgent=no"),
    *("ServerAliveInterval=5", "ServerAliveCountMax=3"),
)
_FIND = (
    'for found in "$(command -v relayd)" "${UV_TOOL_BIN_DIR:-}/relayd" "${PIPX_BIN_DIR:-}/relayd"'
    ' "${XDG_BIN_HOME:-}/relayd" "$HOME/.local/bin/relayd" /opt/homebrew/bin/relayd'
    ' /usr/local/bin/relayd ""; do [ -f "$found" ] && [ -x "$found" ] && break; done;'
    f" printf '\\n{REPLY_MARKER}%s\\n' \"$found\""
)


class RemoteHost:
    """A host logs in when first asked something, and stays logged in until it is closed."""

    def __init__(
        self,
        destination: str,
        ssh: str,
        relayd: str | None,
        logins: LoginLimiter,
        show: Callable[[str], None],
    ) -> None:
        """`show` is given what a login says while it keeps the user waiting."""
        if not destination or destination.startswith("-") or len(destination.split()) != 1:
            raise BadInput(
                f"{destination!r} is not an SSH destination.",
                "Write HOST or USER@HOST, and give ssh's options with --ssh 'ssh -p 2222'.",
            )
        self.destination = destination
        self.ssh = _with_absolute_files(parse_command(ssh, "--ssh"))
        if relayd and "\n" in relayd:
            raise BadInput("--remote-relayd has a line break.", "Give a command of one line.")
        self._relayd = relayd
        session = SshSession(self.ssh, _ONE_COMMAND, destination, logins, show)
        self.ask, self.stream, self.close = session.ask, session.stream, session.close

    @property
    def relayd(self) -> str:
        """A command line for the far shell."""
        self._relayd = self._relayd or self._find_relayd()
        return self._relayd

    @relayd.setter
    def relayd(self, command: str) -> None:
        self._relayd = command

    def dial(self, peer: bytes, *, key_file: str | None = None, agent: bool = True) -> Dial:
        settings = [*_ONE_COMMAND, *_UNATTENDED]
        if key_file:  # quoted for ssh's own parser, which also expands %
            escaped = key_file.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
            settings += [f'IdentityFile="{escaped}"', "IdentitiesOnly=yes"]
        if key_file or not agent:
            settings.append(NO_AGENT)
        via = (*self.ssh, "-T", *ssh_options(*settings), self.destination, f"{self.relayd} tunnel")
        return Dial(peer, via=via, destination=self.destination, ssh=self.ssh, relayd=self.relayd)

    def _find_relayd(self) -> str:
        if found := self.ask("sh -s", _FIND.encode()):
            return shlex.quote(found)
        raise NotFound(
            f"relayd is not installed on {self.destination}.",
            "Run `relayd peer add` with --install, which puts this build there. "
            "If relayd is somewhere unusual, give --remote-relayd PATH.",
        )


def _with_absolute_files(ssh: tuple[str, ...]) -> tuple[str, ...]:
    """The daemon runs in another folder."""
    words = list(ssh)
    for index, word in enumerate(ssh):
        if index and ssh[index - 1] in ("-F", "-i") and word != "none":
            words[index] = os.path.abspath(os.path.expanduser(word))
        elif word[:2] in ("-F", "-i") and word[2:] not in ("", "none"):
            words[index] = word[:2] + os.path.abspath(os.path.expanduser(word[2:]))
    return tuple(words)
