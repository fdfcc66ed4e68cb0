"""The real agent CLIs run here, with a scratch HOME, a fake key and the mock model.

They run only inside network and PID namespaces, so they reach nothing and nothing outlives them.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from relayd.seats import bindings
from relayd.status.seats import local_seat_status
from relayd.teams.directory import find_team
from tests.support.fleet import RELAYD
from tests.support.model import Model
from tests.support.processes import eventually, program, require_linux, unavailable
from tests.support.tmux import Tmux

ROOT = Path(__file__).parents[2]
AGENTS = Path(os.environ.get("RELAYD_TEST_AGENTS") or ROOT / ".cache/agents/node_modules/.bin")
HARNESSES = ("claude", "codex", "opencode")
INSIDE = "RELAYD_TEST_ISOLATED"
_KEY = "fake-key-for-the-mock-model"
_READY = {"claude": "❯\u00a0", "codex": "mock-model default", "opencode": "ctrl+p"}  # noqa: RUF001


class AgentProfile:
    """A profile says how tests run a harness beyond the first three. Each has a file of its own."""

    name: str
    programs = "node_modules/.bin"  # under .cache/NAME
    ready: str  # it is on the screen once the agent takes input
    route: str  # the route that wakes it
    setup_options = ()
    exit_command = "/exit"
    enter_pause_s = 0  # an Enter that comes sooner after a paste is taken as part of it

    def configure(self, desk):
        """Point it at `desk.model`, through `desk.write` and `desk.machine.env`."""
        raise NotImplementedError

    def open_dialog(self, agent):
        """Make it ask its user something, and return words of the question."""
        raise NotImplementedError

    def close_dialog(self, agent):
        agent.press("Escape")

    def clear_draft(self, agent):
        agent.press("C-u")


def isolated(argv, **how):
    """Run a program in new namespaces. The shell is their init, and reaps orphans."""
    require_linux("isolating an agent")
    if missing := [name for name in HARNESSES if not (AGENTS / name).exists()]:
        unavailable(f"{AGENTS} lacks {missing}; scripts/test installs them")
    unshare = [program("unshare"), "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if os.geteuid():
        unshare.append("--map-root-user")
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        unavailable("making namespaces is not permitted here")
    init = ["bash", "-c", '"$0" link set lo up && "$@"; exit $?', program("ip")]
    path = f"{Path(program('node')).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "LANG": "C.UTF-8", "RELAYD_TEST_AGENTS": str(AGENTS), INSIDE: "1"}
    return subprocess.run([*unshare, *init, *argv], env=env, cwd=ROOT, **how)


def rerun_isolated(test):
    # A short folder, as sockets are made deep inside it.
    with tempfile.TemporaryDirectory(prefix="r") as folder:
        options = ["-q", "-p", "no:cacheprovider", "--tb=short", "--basetemp", folder]
        argv = [sys.executable, "-m", "pytest", *options, test.nodeid]
        done = isolated(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode or "1 passed" not in done.stdout:
        pytest.fail(done.stdout, pytrace=False)


class Desk:
    """A machine on which agents are ready to start in `project`, with a tmux of its own."""

    def __init__(self, machine, profile=None):
        assert os.environ.get(INSIDE), "real agents run only under `isolated`"
        self.machine, self.model, self.agents = machine, Model(), []
        self.project = machine.folder / "shop"
        self.project.mkdir()
        scratch = tempfile.mkdtemp(dir=machine.folder.parents[1], prefix="")
        machine.env |= {
            "PATH": f"{machine.env['PATH']}:{Path(shutil.which('node')).parent}",
            "SHELL": "/bin/bash",
            # Sockets named after pids go here, and each namespace has the same pids.
            **dict.fromkeys(("TMPDIR", "XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR"), scratch),
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": _KEY,
            "MOCK_KEY": _KEY,
            "DISABLE_AUTOUPDATER": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }
        self.profile = profile
        if profile:
            self._install(profile)
        else:
            machine.env["PATH"] = f"{AGENTS}:{machine.env['PATH']}"
            self._configure()
        self.tmux = Tmux(machine)
        self.tmux.open("cat")  # so that the server outlasts an agent

    def _install(self, profile):
        programs = ROOT / ".cache" / profile.name / profile.programs
        assert programs.exists(), f"{programs} is missing; scripts/test installs it"
        # Node comes from the cache only where the system's is too old.
        first = f"{ROOT / '.cache/node/bin'}:{Path(RELAYD).parent}:{programs}"
        self.machine.env["PATH"] = f"{first}:{self.machine.env['PATH']}"
        profile.configure(self)

    def write(self, name, content):
        path = self.machine.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def onboard_claude(self, folder="."):
        claude = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [_KEY[-20:]]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write(f"{folder}/.claude.json", claude)

    def _configure(self):
        api = f"{self.model.url}/v1"
        self.onboard_claude()
        self.write(
            ".codex/config.toml",
            'model = "mock-model"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{api}"\n'
            'wire_api = "responses"\nenv_key = "MOCK_KEY"\n'
            f'[projects."{self.project}"]\ntrust_level = "trusted"\n'
            # A real home is not under /tmp, which the sandbox may otherwise write to.
            "[sandbox_workspace_write]\nexclude_slash_tmp = true\n",
        )
        opencode = {
            "model": "anthropic/claude-sonnet-4-5",
            "autoupdate": False,
            "provider": {"anthropic": {"options": {"baseURL": api, "apiKey": _KEY}}},
        }
        self.write(".config/opencode/opencode.json", opencode)

    def binding(self, seat):
        with self.machine.open() as node:
            return next((each for each in bindings.active(node) if each.seat == seat), None)

    def await_seat(self, seat, **wanted):
        """Wait until status says this of it. Running the command would starve the agents."""

        def is_so():
            with self.machine.open() as node:
                status = local_seat_status(find_team(node, None), seat)
            return all(getattr(status, name) == value for name, value in wanted.items())

        eventually(lambda: self.binding(seat) and is_so(), f"{seat} to be {wanted}", timeout=60)

    def await_read(self, message):
        eventually(lambda: {*self.machine.receipts(message).values()} == {"read"}, "a receipt")

    def _has_untrusted_hooks(self):
        folder = self.machine.folder / ".codex"
        trusted = "trusted_hash" in (folder / "config.toml").read_text()
        return (folder / "hooks.json").exists() and not trusted

    def start(self, harness, *arguments, env=None, cwd=None):
        """As a person would, who also trusts the hooks when Codex asks."""
        if harness == "claude" and "--permission-mode" not in arguments:
            arguments = (*arguments, "--permission-mode", "default")
        agent = Agent(self, self.tmux.open(harness, *arguments, env=env, cwd=cwd or self.project))
        self.agents.append(agent)
        if harness == "codex" and self._has_untrusted_hooks():
            agent.shows("Trust all")
            agent.press_until("Down", lambda: "\u203a 2. Trust all" in agent.screen())
            agent.press_until("Enter", lambda: not self._has_untrusted_hooks())
        agent.shows(self.profile.ready if self.profile else _READY[harness])
        return agent


class Agent:
    def __init__(self, desk, pane):
        self.desk, self.pane = desk, pane

    def screen(self):
        return self.desk.tmux.screen(self.pane)

    def shows(self, *any_of):
        eventually(lambda: any(map(self.screen().__contains__, any_of)), any_of, timeout=90)

    def press(self, *keys):
        self.desk.tmux("send-keys", "-t", self.pane, *keys)

    def draft(self, text):
        self.desk.tmux("set-buffer", text, ";", "paste-buffer", "-dp", "-t", self.pane)
        self.shows(text[:40])

    def prompt(self, text):
        self.draft(text)
        time.sleep(self.desk.profile.enter_pause_s if self.desk.profile else 0)
        in_codexs_composer = re.compile(rf"\u203a {re.escape(text)}\s*\n─")
        self.press_until("Enter", lambda: not in_codexs_composer.search(self._screen_if_any()))

    def _screen_if_any(self):
        return self.desk.tmux("capture-pane", "-p", "-t", self.pane, check=False)

    def press_until(self, key, has_worked):
        """Codex drops keys while it starts a thread."""
        for _ in range(10):
            self.press(key)
            with suppress(AssertionError):
                return eventually(has_worked, timeout=5)
        raise AssertionError(f"{key} had no effect")

    def converse(self, text):
        """Prompt it, and wait until the model has been asked."""
        self.prompt(text)
        eventually(lambda: self.desk.model.said(text), f"the model to be sent {text!r}", 90)

    def quit(self):
        self.prompt(self.desk.profile.exit_command if self.desk.profile else "/exit")
        panes = ("list-panes", "-aF", "#{pane_id}")
        eventually(lambda: self.pane not in self.desk.tmux(*panes).split(), "it to exit")
        self.desk.agents.remove(self)
