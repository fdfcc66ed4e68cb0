"""This module runs the far side of `peer upgrade`, in the new build.

Its requests come through the owner's SSH login, and are trusted. It never opens the node, since
that would migrate the store.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

import relayd
from relayd.common.home import Home
from relayd.daemon import lifecycle
from relayd.daemon.process import relayd_command
from relayd.daemon.record import running_daemon
from relayd.seats.caller import Caller, refuse_agents
from relayd.setup.manifest import read_manifest
from relayd.setup.operations import run_setup
from relayd.setup.targets import all_targets
from relayd.system.clock import wait_until
from relayd.upgrades import old_commands
from relayd.upgrades.old_workers import require_idle_workers
from relayd.upgrades.store_rollback import roll_back_store
from relayd_auth.errors import Refused, RelaydError
from relayd_auth.keys import SigningKey
from relayd_sync.storage.database import explain

_MUST_LAST_S = 1.0


class StepRequest(msgspec.Struct):
    step: Literal["inspect", "start"]
    home: str
    key: bytes
    command_line: str  # how the link runs relayd
    version: str  # which that runs
    old_commands: list[str] = []
    backup: str = ""


class StepReply(msgspec.Struct):
    error: str | None = None
    next_step: str = ""
    is_default_home: bool = True
    is_running: bool = False  # the daemon, in this build
    is_down: bool = False
    old_commands: list[str] = []
    link_leads_here: bool = False
    can_go_back: bool = False  # the new daemon is stopped, and the old one can open the store
    needs_rebuild: bool = False
    notes: list[str] = []


def run_step(request: StepRequest, caller: Caller) -> StepReply:
    home, reply = Home(request.home), StepReply()
    try:
        if not os.access(home.key, os.R_OK) or SigningKey.load(home.key).public != request.key:
            raise Refused(
                f"The node's home, {home.path}, is not in the account that SSH logs in to.",
                "Install this release where that node runs, and run `relayd up` there.",
            )
        if request.step == "start":
            _start(home, request, reply)
        else:
            refuse_agents(home, caller, "upgrade a machine")
            reply.is_default_home = home.path == Home.from_environment().path
            reply.old_commands = old_commands.find_old_commands(home, request.command_line)
            daemon = running_daemon(home)
            reply.is_running = daemon is not None and not daemon.outdated()
            reply.is_down = daemon is None
            reply.notes = [
                f"Restart `relayd work --name {seat}` there. It cannot write to the new store."
                for seat in require_idle_workers(home)
            ]
    except Exception as error:
        if (explained := explain(error)) is None:
            raise
        reply.error, reply.next_step = explained.cause, explained.next_step
    named = old_commands.named_commands(request.command_line)
    reply.link_leads_here = any(map(old_commands.leads_here, named))
    return reply


def _start(home: Home, request: StepRequest, reply: StepReply) -> None:
    if failure := _start_daemon(home):
        if (daemon := running_daemon(home)) is None or not daemon.outdated():
            lifecycle.stop(home)  # or a service would keep trying
        reply.needs_rebuild = roll_back_store(home, request.backup)
        reply.can_go_back = True
        raise RelaydError(failure)
    command = os.path.join(os.path.dirname(sys.executable), "relayd")
    for path in request.old_commands:
        # A shared installation is changed only if it could no longer open the store.
        is_own = Path(path).is_relative_to(Path.home().resolve())
        if not old_commands.leads_here(path) and (is_own or request.version != relayd.__version__):
            with suppress(OSError):
                old_commands.redirect(path, command)
        if old_commands.leads_here(path):
            reply.notes.append(f"{path} now runs this build.")
        else:
            reply.notes.append(
                f"{path} is still the earlier build. Keep it for the links that name it, and use "
                f"{command} there. Restart the agents there when it suits you."
            )
    reply.notes += _renew_setup(home)


def _start_daemon(home: Home) -> str | None:
    """Return why it failed. It runs in another process, so that no crash stops the way back."""
    done = subprocess.run(
        relayd_command("up"),
        env=os.environ | {"RELAYD_HOME": home.path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        return said.rpartition("relayd: ")[2][-1000:] or f"It exited with {done.returncode}."
    daemon = running_daemon(home)
    if daemon is None or wait_until(lambda: running_daemon(home) != daemon, _MUST_LAST_S):
        return f"It ended at once; see {home.daemon_log}."
    return None


def _renew_setup(home: Home) -> list[str]:
    """Only for the agents that were set up, and with the options that were chosen."""
    try:
        named = {each.harness for each in read_manifest(home).files.values()} & all_targets().keys()
        if named and (done := run_setup(home, "apply", sorted(named), {})).plan.changes:
            return [f"The set-up of {', '.join(sorted(named))} was renewed.", *done.advice]
    except (RelaydError, OSError) as error:
        return [f"The agents' set-up was not renewed: {error} Run `relayd setup --apply` there."]
    return []
