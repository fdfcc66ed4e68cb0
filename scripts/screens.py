"""Records tests/fixtures/screens from the real agent CLIs, which talk to the mock model.

Run it with `scripts/fixtures screens [HARNESS...]`. Each screen is known by words on it, and never
by asking the gate, since the gate is what the screens test.
"""

import json
import os
import re
import sys
import tempfile
import threading
from pathlib import Path

from tests.support.agents import INSIDE, ROOT, Agent, Desk, isolated
from tests.support.fleet import Fleet
from tests.support.model import call
from tests.support.processes import eventually
from tests.support.profiles.copilot import CopilotProfile
from tests.support.profiles.gemini import DAILY_LIMIT, GeminiProfile
from tests.support.profiles.hermes import HermesProfile
from tests.support.profiles.pi import PiProfile

SCREENS = ROOT / "tests/fixtures/screens"
CURSOR = "cursor x=#{cursor_x} y=#{cursor_y} visible=#{cursor_flag} alt=#{alternate_on}"
BUSY = re.compile("esc (to )?interrupt|esc to cancel, ")
SPINNER = re.compile("[\u2800-\u28ff]")
COMMAND = "python3 -c 'print(3)'"


def record(agent, name, *words):
    """Save the screen once it shows one of these words."""
    tmux = agent.desk.tmux
    agent.shows(*words)
    # One tmux command takes both, so that the cursor belongs to this very screen.
    facts, _, ansi = tmux(
        *("display-message", "-p", "-t", agent.pane, f"{CURSOR} title=#{{pane_title}}", ";"),
        *("capture-pane", "-pe", "-t", agent.pane),
    ).partition("\n")
    ansi = ansi.replace(str(agent.desk.machine.folder), "/home/dev")
    (SCREENS / f"{name}.ansi").write_text(f"{ansi}\n")
    cursors = SCREENS / "cursors.txt"
    lines = [line for line in cursors.read_text().splitlines() if line.split()[0] != name]
    lines.append(f"{name} {facts.replace(os.uname().nodename, '(unset)')}")
    cursors.write_text("".join(f"{line}\n" for line in sorted(lines)))
    print(name, flush=True)


def await_idle(agent):
    def is_busy():
        title = agent.desk.tmux.show(agent.pane, "pane_title")
        return BUSY.search(agent.screen()) or SPINNER.search(title)

    eventually(lambda: not is_busy(), "the turn to end", timeout=60)


def record_a_turn(agent, harness):
    """Record it idle, with a draft, busy, and busy with a second prompt waiting."""
    model, may_answer = agent.desk.model, threading.Event()
    agent.converse("hello")
    agent.shows("mock answer")
    await_idle(agent)
    if harness != "opencode":
        record(agent, f"{harness}-idle", "mock answer")
    agent.draft("half typed draft")
    record(agent, f"{harness}-draft", "half typed draft")
    agent.press("C-u")
    eventually(lambda: "half typed" not in agent.screen(), "the draft to go")
    model.on("think long", lambda _: may_answer.wait() and None)
    agent.converse("think long")
    record(agent, f"{harness}-busy", "interrupt", "esc to cancel, ")
    agent.prompt("typed while busy")
    record(agent, f"{harness}-busy-queued", "Queued", "QUEUED", "to be submitted")
    may_answer.set()
    eventually(lambda: model.said("typed while busy"), "the second prompt")
    await_idle(agent)


def record_dialog(agent, name, wanted, words):
    prompt = f"show {name}"
    agent.desk.model.on(prompt, wanted)
    agent.converse(prompt)
    record(agent, name, words)


def dismiss(agent, words):
    agent.press_until("Escape", lambda: words not in agent.screen())
    await_idle(agent)


def claude(desk):
    agent = desk.start("claude")
    record_a_turn(agent, "claude")
    options = [{"label": label, "description": label.lower()} for label in "AB"]
    question = {"question": "Which?", "header": "Pick", "options": options, "multiSelect": False}
    ask = call("AskUserQuestion", questions=[question])
    record_dialog(agent, "claude-question", ask, "to navigate")
    dismiss(agent, "to navigate")
    record_dialog(agent, "claude-permission", call("shell", command=COMMAND), "want to proceed?")
    agent.draft("[relayd] 1 mail pasted")
    record(agent, "claude-permission-typed", "1 mail pasted")


def codex(desk):
    config = desk.machine.folder / ".codex/config.toml"
    server = f'[mcp_servers.relayd]\ncommand = "{desk.machine.command[0]}"\nargs = ["mcp"]\n'
    config.write_text(config.read_text() + server)
    agent = desk.start("codex")
    record_a_turn(agent, "codex")
    outside = {"sandbox_permissions": "require_escalated", "justification": "A test"}
    shell = call("exec_command", cmd=COMMAND, **outside)
    record_dialog(agent, "codex-permission", shell, "esc to cancel")
    dismiss(agent, "esc to cancel")
    send = call("send", to="bob", body="hello")
    record_dialog(agent, "codex-mcp-permission", send, "esc to cancel")
    hook = {"hooks": [{"type": "command", "command": "true"}]}
    desk.write(".codex/hooks.json", {"hooks": {"Stop": [hook]}})
    another = Agent(desk, desk.tmux.open("codex", "--no-daemon", cwd=desk.project))
    record(another, "codex-hook-trust", "Trust all")


def opencode(desk):
    config = desk.machine.folder / ".config/opencode/opencode.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"permission": {"bash": "ask"}}))
    agent = desk.start("opencode")
    record(agent, "opencode-idle", "Ask anything")  # Only its first screen has a placeholder.
    record_a_turn(agent, "opencode")
    record_dialog(agent, "opencode-permission", call("shell", command=COMMAND), "Allow once")


def gemini(desk):
    agent = desk.start("gemini")
    record_a_turn(agent, "gemini")
    agent.press("!")
    record(agent, "gemini-draft-shell", "Type your shell command")
    dismiss(agent, "Type your shell command")
    record_dialog(agent, "gemini-permission", call("shell", command=COMMAND), "Allow execution")
    dismiss(agent, "Allow execution")
    agent.prompt("/model")
    record(agent, "gemini-model", "Select Model")
    dismiss(agent, "Select Model")
    desk.model.refusal = DAILY_LIMIT
    agent.prompt("one too many")
    record(agent, "gemini-limit", "Keep trying")
    plain = desk.start("gemini", env={"NO_COLOR": "1"})
    record(plain, "gemini-idle-plain", "Type your message")
    untrusted = Agent(desk, desk.tmux.open("gemini", cwd=desk.machine.folder.parent))
    record(untrusted, "gemini-trust", "Trust folder")


def pi(desk):
    agent, may_answer = desk.start("pi"), threading.Event()
    record(agent, "pi-idle", "/128k")
    agent.draft("half typed draft")
    record(agent, "pi-draft", "half typed draft")
    agent.press("C-u")
    desk.model.on("think long", lambda _: may_answer.wait() and None)
    agent.converse("think long")
    record(agent, "pi-busy", "Working")
    may_answer.set()
    agent.shows("mock answer")
    record(agent, "pi-permission", desk.profile.open_dialog(agent))
    desk.write("shop/.pi/extensions/own.js", "export default () => {}")
    record(Agent(desk, desk.tmux.open("pi", cwd=desk.project)), "pi-trust", "Do not trust")


def copilot(desk):
    agent, may_answer = desk.start("copilot"), threading.Event()
    record(agent, "copilot-idle", "? help")
    agent.draft("half typed draft")
    record(agent, "copilot-draft", "@ files")
    agent.press("C-u")
    desk.model.on("think long", lambda _: may_answer.wait() and None)
    agent.converse("think long")
    record(agent, "copilot-busy", "Working")
    may_answer.set()
    agent.shows("? help")
    record_dialog(agent, "copilot-permission", call("shell", command=COMMAND), "Do you want to")
    dismiss(agent, "Do you want to")
    agent.prompt("/theme")
    record(agent, "copilot-theme", "navigate", "↑")
    agent.press("Escape")
    # It draws another composer once the terminal tells it its colours.
    desk.tmux("set", "-g", "window-style", "bg=#101010,fg=#dddddd")
    shaded = desk.start("copilot", env={"COLORTERM": "truecolor"})
    record(shaded, "copilot-idle-shaded", "╹▀")
    shaded.press("!")
    record(shaded, "copilot-shell", "exit shell mode")
    dismiss(shaded, "exit shell mode")
    shaded.press("Left")
    record(shaded, "copilot-idle-sidebar", "use sidebar")
    shaded.draft("a long draft " * 9)
    record(shaded, "copilot-draft-sidebar", "@ files")
    shaded.press("C-u", "C-u")
    shaded.shows("use sidebar")
    shaded.press("Left")
    record(shaded, "copilot-sidebar", "n new")
    untrusted = Agent(desk, desk.tmux.open("copilot", cwd=desk.machine.folder.parent))
    record(untrusted, "copilot-trust", "Do you trust")


def hermes(desk):
    may_answer = threading.Event()
    desk.model.on("think long", lambda _: may_answer.wait() and None)
    for suffix, arguments in (("", ()), ("-tui", ("--tui",))):
        may_answer.clear()
        agent = desk.start("hermes", *arguments)
        record(agent, f"hermes-idle{suffix}", "─ ready │" if arguments else "mock │")
        agent.draft("half typed draft")
        record(agent, f"hermes-draft{suffix}", "half typed draft")
        agent.press("C-u")
        eventually(lambda agent=agent: "half typed" not in agent.screen(), "the draft to go")
        agent.converse(f"think long, hermes{suffix}.")
        record(agent, f"hermes-busy{suffix}", "interrupt")
        may_answer.set()
        agent.shows("mock answer")
        eventually(lambda agent=agent: "interrupt" not in agent.screen()[-400:], "the turn to end")
        record(agent, f"hermes-permission{suffix}", desk.profile.open_dialog(agent))
        desk.profile.close_dialog(agent)
        eventually(lambda agent=agent: agent.screen().count("mock answer") > 1, "the turn to end")
        agent.prompt("/model")
        record(agent, f"hermes-model{suffix}", "Select provider", "Select Provider")


RECORDERS = {
    "copilot": copilot,
    "claude": claude,
    "codex": codex,
    "opencode": opencode,
    "gemini": gemini,
    "hermes": hermes,
    "pi": pi,
}
PROFILES = {
    "copilot": CopilotProfile(),
    "gemini": GeminiProfile(),
    "hermes": HermesProfile(),
    "pi": PiProfile(),
}


def record_harness(name):
    with tempfile.TemporaryDirectory(prefix="s", ignore_cleanup_errors=True) as folder:
        fleet = Fleet(Path(folder) / "f")
        desk = Desk(fleet.machine("a"), PROFILES.get(name))
        try:
            RECORDERS[name](desk)
        except AssertionError:
            print(*(agent.screen() for agent in desk.agents), sep="\n")
            raise
        finally:
            desk.tmux.close()
            fleet.close()


if __name__ == "__main__":
    chosen = sys.argv[1:] or RECORDERS
    if not set(chosen) <= set(RECORDERS):
        sys.exit(f"Choose among {', '.join(RECORDERS)}.")
    if not os.environ.get(INSIDE):
        sys.exit(isolated([sys.executable, "-m", "scripts.screens", *chosen]).returncode)
    for each in chosen:
        record_harness(each)
