"""Another machine, as the user's own SSH reaches it."""

import os
import shlex
import subprocess
from importlib import metadata
from urllib.parse import unquote, urlsplit

import msgspec

from relayd.links.peers import parse_command
from relayd_auth.errors import BadInput, NotFound
from relayd_sync.carriers import command_failure
from relayd_sync.dials import Dial

# Marks our line among whatever a login script prints.
ANSWER_MARK = "relayd-answer-1 "

_ONE_COMMAND = ("RemoteCommand=none", "ClearAllForwardings=yes", "ConnectTimeout=8")
# A shared master connection would hide that the link cannot log in by itself.
_UNATTENDED = (
    *("BatchMode=yes", "ControlMaster=no", "ControlPath=none", "ForwardAgent=no"),
    *("ServerAliveInterval=5", "ServerAliveCountMax=3"),
)
_FIND = f"""
for found in "$(command -v relayd)" "${{UV_TOOL_BIN_DIR:-}}/relayd" "${{PIPX_BIN_DIR:-}}/relayd" \\
    "${{XDG_BIN_HOME:-}}/relayd" "$HOME/.local/bin/relayd" /opt/homebrew/bin/relayd \\
    /usr/local/bin/relayd; do
  if [ -f "$found" ] && [ -x "$found" ]; then printf '\\n{ANSWER_MARK}%s\\n' "$found"; exit; fi
done
printf '\\n{ANSWER_MARK}\\n'
"""


def ssh_options(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


class Remote:
    def __init__(self, destination: str, ssh: str, relayd: str | None) -> None:
        if not destination or destination.startswith("-") or len(destination.split()) != 1:
            raise BadInput(
                f"{destination!r} is not an SSH destination.",
                "Write HOST or USER@HOST, and give ssh's options with --ssh 'ssh -p 2222'.",
            )
        self.destination = destination
        self.ssh = _with_absolute_files(parse_command(ssh, "--ssh"))
        self.relayd = relayd or self._find_relayd()  # a command line for the far shell

    def ask(self, command: str, request: bytes) -> str:
        """Run a command there, letting ssh prompt on the terminal, and return its marked line."""
        argv = [*self.ssh, "-T", *ssh_options(*_ONE_COMMAND), self.destination, command]
        done = subprocess.run(argv, input=request, capture_output=True, check=False)
        for line in reversed(done.stdout.decode(errors="replace").split("\n")):
            if line.startswith(ANSWER_MARK):
                return line.removeprefix(ANSWER_MARK)
        failure = command_failure(argv[0], done.returncode, done.stderr.decode(errors="replace"))
        raise type(failure)(
            f"{self.destination}: {failure.cause}",
            f"Make this work first: {shlex.join([*self.ssh, self.destination, command])}",
        )

    def dial(self, peer: bytes, *, key_file: str | None = None, agent: bool = True) -> Dial:
        settings = [*_ONE_COMMAND, *_UNATTENDED]
        if key_file:  # quoted for ssh's own parser, which also expands %
            escaped = key_file.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
            settings += [f'IdentityFile="{escaped}"', "IdentitiesOnly=yes"]
        if key_file or not agent:
            settings.append("IdentityAgent=none")
        via = (*self.ssh, "-T", *ssh_options(*settings), self.destination, f"{self.relayd} tunnel")
        return Dial(peer, via=via, destination=self.destination, ssh=self.ssh, relayd=self.relayd)

    def _find_relayd(self) -> str:
        if found := self.ask("sh -s", _FIND.encode()):
            return shlex.quote(found)
        raise NotFound(
            f"relayd is not installed on {self.destination}.",
            f"Install it there (pipx does as well as `uv tool`), then run this again:\n"
            f"  {self._install_command()}\n"
            "If it is somewhere unusual, give --remote-relayd PATH.",
        )

    def _install_command(self) -> str:
        """From wherever this copy came. The name `relayd` on PyPI is not this project's."""
        origin = msgspec.json.decode(
            metadata.distribution("relayd").read_text("direct_url.json") or "{}"
        )
        url, ssh = origin.get("url", "git+URL"), shlex.join([*self.ssh, self.destination])

        def there(command: str) -> str:
            return f"{ssh} {shlex.quote(command)}"

        def install(source: str) -> str:
            return f"PATH=$PATH:~/.local/bin uv tool install {shlex.quote(source)}"

        if vcs := origin.get("vcs_info"):
            return there(install(f"{vcs['vcs']}+{url}@{vcs['commit_id']}"))
        if urlsplit(url).scheme != "file":
            return there(install(url))
        folder, name = os.path.split(unquote(urlsplit(url).path))
        pack = shlex.join(["tar", "--exclude=.venv", "--exclude=.git", "-C", folder, "-c", name])
        unpack = "mkdir -p relayd-source && tar -C relayd-source -x"
        return f"{pack} | {there(f'{unpack} && ' + install(f'./relayd-source/{name}'))}"


def _with_absolute_files(ssh: tuple[str, ...]) -> tuple[str, ...]:
    """The daemon runs in another folder."""
    words = list(ssh)
    for index, word in enumerate(ssh):
        if index and ssh[index - 1] in ("-F", "-i") and word != "none":
            words[index] = os.path.abspath(os.path.expanduser(word))
        elif word[:2] in ("-F", "-i") and word[2:] not in ("", "none"):
            words[index] = word[:2] + os.path.abspath(os.path.expanduser(word[2:]))
    return tuple(words)
