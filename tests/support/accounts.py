"""Accounts with no relayd, behind a real sshd, whose programs only an interactive shell finds."""

import os
import shlex
import sys
from pathlib import Path

from tests.support.processes import program
from tests.support.quick import system_path
from tests.support.sshd import Sshd

# No test may reach the service manager of the machine that runs it.
_SERVICE_PROGRAMS = ("systemctl", "loginctl") if sys.platform == "linux" else ("launchctl",)
_NO_SERVICES = "#!/bin/sh\necho 'Failed to connect to bus' >&2\nexit 1\n"


def _system_without_python(fleet):
    folder = fleet.folder / "system-bin"
    if not folder.exists():
        folder.mkdir()
        for each in map(Path, system_path().split(":")):
            for file in each.glob("*"):
                hidden = file.name.startswith(("python", "pip", "relayd", *_SERVICE_PROGRAMS))
                if not hidden and not os.path.lexists(folder / file.name):
                    (folder / file.name).symlink_to(file)
    return folder


def bare_account(fleet, name, programs=None, noise="", index=False):
    """With `index`, pip there has this machine's settings. Otherwise it has no index."""
    machine = fleet.machine(name, init=False)
    machine.command = [str(machine.folder / ".local/bin/relayd")]
    machine.tools = machine.folder / "tools"
    machine.tools.mkdir()
    python = Path(sys.executable).resolve()
    for each, path in {"python3": python, python.name: python, **(programs or {})}.items():
        (machine.tools / each).symlink_to(path)
    for each in set(_SERVICE_PROGRAMS) - set(programs or ()):
        (machine.tools / each).write_text(_NO_SERVICES)
        (machine.tools / each).chmod(0o755)
    system = _system_without_python(fleet)
    machine.env = {key: machine.env[key] for key in ("HOME", "RELAYD_HOME", "LANG")}
    machine.env["PATH"] = f"{machine.folder}/.local/bin:{machine.tools}:{system}"
    pip = {key: value for key, value in os.environ.items() if key.startswith("PIP_")}
    settings = pip if index else {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    exports = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in settings.items())
    bashrc = (
        f"{noise}\ncase $- in *i*) ;; *) return;; esac\n"
        f'export PATH={shlex.quote(str(machine.tools))}:"$PATH"\n{exports}'
    )
    machine.sshd = Sshd(machine, bashrc, path=system)
    (machine.folder / ".profile").write_text('. "$HOME/.bashrc"\n')
    (machine.folder / ".zshrc").write_text(bashrc)
    config = machine.sshd.config
    config.write_text(config.read_text().replace("Host server", f"Host server {name}"))
    return machine


def ssh_for(fleet, *accounts):
    """One ssh command that reaches each of these accounts by its name."""
    config = fleet.folder / "ssh_config"
    config.write_text("".join(each.sshd.config.read_text() for each in accounts))
    return shlex.join([program("ssh"), "-F", str(config)])
