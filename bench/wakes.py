"""From a send on one node to the notice on another, and what hooks cost an agent."""

import json
import os
import re
import time
from collections import Counter
from pathlib import Path
from statistics import median, quantiles

from bench.timing import BARE_PYTHON, command, medians, ms, relayd, until
from relayd.harnesses.claude.inbox import BURST
from relayd_api.client import Client
from tests.support.agents import INSIDE, Desk
from tests.support.puppet import Puppet
from tests.support.tmux import Tmux

WAKES = 200
# 200 in all. Past its burst, Claude Code's figure would only be the pace that its inbox allows.
REAL = (
    ("claude", "claude-inbox", BURST),
    ("codex", "codex-app-server", 100),
    ("opencode", "opencode-plugin", 100 - BURST),
)
LOST_AFTER_S = 45  # longer than the daemon waits before it tries again
# The budget would end the run at 100.
CONFIG = f"[wake]\nseat_budget = {2 * WAKES}\n"


def pair(fleet):
    far, near = fleet.line(far="alice", near="bob")
    Path(near.home.config).write_text(CONFIG)
    return far, near


def wake_often(work, far, near, route, latest, everything, wakes=WAKES):
    """Each message meets an idle agent. `latest` is quick, and `everything` is all that it got."""

    def is_idle():
        bob = next(each for each in shop.seats() if each.name == "bob")
        return (bob.route, bob.presence, bob.unnoticed) == (route, "idle", 0)

    times = []
    with Client(far.home) as sender, Client(near.home) as watcher:
        alice, shop = sender.team("shop", "alice"), watcher.team("shop", "alice")
        for number in range(1, wakes + 1):
            until(is_idle, pause=0.03, timeout=300)
            began = time.perf_counter()
            alice.send("bob", "hello")
            while time.perf_counter() - began < LOST_AFTER_S:
                if f"({number} unread)" in latest():  # it never reads, so this numbers them
                    times.append(time.perf_counter() - began)
                    break
                time.sleep(0.002)
        until(is_idle, pause=0.03, timeout=300)
    time.sleep(2)
    seen = Counter(map(int, re.findall(r"Mail from alice@far.*? \((\d+) unread\)", everything())))
    lost = sum(number not in seen for number in range(1, wakes + 1))
    return (
        f"HTTP send on another node to {work}, {wakes} wakes",
        f"{ms(median(times))} (95th percentile {ms(quantiles(times, n=20)[-1])}, "
        f"slowest {ms(max(times))})",
        f"{lost} lost, {seen.total() - len(seen)} doubled",
    )


def real_agent(fleet, harness, route, wakes):
    far, near = pair(fleet)
    os.environ[INSIDE] = "1"  # __main__ has made the namespaces
    desk = Desk(near)
    near.run("setup", "--apply")
    desk.start(harness, env={"RELAYD_SEAT": "bob"})

    def received(last):
        """Each request holds the whole conversation."""
        turns = [turn for request in desk.model.requests[-1:] for turn in request.turns]
        return "\n".join(text for kind, text in turns[-last:] if kind == "user")

    work = f"the model's request in the real {harness}, by {route}"
    row = wake_often(work, far, near, route, lambda: received(8), lambda: received(0), wakes)
    desk.tmux("kill-server")
    desk.model.close()
    return row


def fake_agent_in_a_pane(fleet):
    far, near = pair(fleet)
    with Tmux(near) as tmux:
        agent = tmux.agent()
        near.run("seat", "claim", "bob", "--pid", str(agent.pid))
        submitted = (agent.folder / "submitted").read_text
        work = "a scripted agent's submitted line, by its tmux pane"
        return wake_often(work, far, near, "pane", submitted, submitted)


def quiet_hooks(machine):
    agent, events = Puppet(machine, env={"RELAYD_SEAT": "bob"}), ("PostToolUse", "Stop")
    agent.hook("SessionStart")
    events += ("UserPromptSubmit",)
    given = json.dumps({"session_id": agent.session, "prompt": "hello"}).encode()
    hooks = [relayd(machine, "hook", "claude", event, stdin=given) for event in events]
    for state in ("down", "up"):
        machine.run(state)
        *times, bare = medians([*hooks, command(BARE_PYTHON, machine.env)], rounds=30)
        slowest, event = max(zip(times, events, strict=True))
        yield (
            f"a hook with nothing to say, daemon {state} (the slowest, {event})",
            ms(slowest),
            f"{slowest / bare:.1f} times `python -c pass`",
        )


def measure(fleet):
    (solo,) = fleet.line(solo="bob")
    yield from quiet_hooks(solo)
    yield fake_agent_in_a_pane(fleet)
    for chosen in REAL:
        yield real_agent(fleet, *chosen)
