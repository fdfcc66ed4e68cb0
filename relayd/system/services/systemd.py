"""This module runs the daemon as a systemd user unit."""

import os
import re
from contextlib import suppress
from pathlib import Path

from relayd.system.services.base import ServiceManager, ServiceManagerError, template


class Systemd(ServiceManager):
    kind = "systemd"
    program = "systemctl"
    advice = (
        "This needs your own systemd: log in directly rather than through su or sudo, or run "
        "`loginctl enable-linger`. `relayd up` works without it."
    )

    def default_file(self) -> Path:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return config / "systemd" / "user" / f"{self.name}.service"

    def render(self, command: list[str], environment: dict[str, str]) -> bytes:
        if re.search(r"""["'\\\x00-\x1f]""", command[0]):
            command = ["/usr/bin/env", *command]  # systemd allows these only in arguments
        filled = {
            # The colon turns off the expansion of $, which Environment never has.
            "ExecStart": ":" + " ".join(map(_quote, command)),
            "Environment": " ".join(_quote(f"{k}={v}") for k, v in environment.items()),
        }
        _, _, unit = template("systemd/relayd.service").decode().partition("\n\n")
        unit = re.sub(r"(?m)^(ExecStart|Environment)=.*", lambda m: f"{m[1]}={filled[m[1]]}", unit)
        return os.fsencode(f"# {self.marker}\n\n{unit}")

    def require_reachable(self) -> None:
        self.pid()

    def enable(self) -> None:
        self._systemctl("daemon-reload")
        self._systemctl("enable", self.file.name)

    def remove(self) -> None:
        self._systemctl("disable", self.file.name)
        self.file.unlink()
        self._systemctl("daemon-reload")

    def start(self) -> None:
        self._systemctl("start", self.file.name)

    def stop(self) -> None:
        self._systemctl("stop", self.file.name)

    def pid(self) -> int | None:
        return int(self._systemctl("show", "--property=MainPID", "--value", self.file.name)) or None

    def outlive_logins(self) -> None:
        if self.warnings():
            self.run("loginctl", "--no-ask-password", "enable-linger")

    def warnings(self) -> list[str]:
        with suppress(ServiceManagerError):
            asked = self.run("loginctl", "show-user", str(os.getuid()), "--property=Linger")
            if asked.strip() == "Linger=yes":
                return []
        return [
            "Without lingering, systemd stops the daemon when you log out and does not start it "
            "at boot. On a machine that you reach by SSH, run `loginctl enable-linger`."
        ]

    def _systemctl(self, *arguments: str) -> str:
        return self.run(self.program, "--user", *arguments)


def _quote(word: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f]', lambda match: f"\\x{ord(match[0]):02x}", word)
    return '"' + escaped.replace("%", "%%") + '"'
