"""A spawned agent gets its prompt as text and the owner's environment."""

import shutil
import sys
from pathlib import Path

import psutil
import pytest

from relayd.control import owner_environment
from relayd.control.actions import Spawn
from relayd.control.definitions import definitions
from relayd.control.slots import as_plain_prompt
from relayd.system.process_tree import process_at
from relayd_auth.errors import BadInput
from tests.support.control import Site, held, new_name, reaches
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.support.tmux import FAKE_AGENT

CONFIG = f"""
[agent.slotted]
argv = ["{sys.executable}", "-c", "import time; time.sleep(300)"]
slots = {{ model = ["--model={{}}"], prompt = ["--", "{{}}"] }}
[agent.tool]
argv = ["tool"]
[agent.litter]
argv = ["sh", "-c", '''
(nohup sleep 300 >/dev/null & echo $! >>left)
("$0" -c "import os, time; os.setsid(); time.sleep(300)" & echo $! >>left)
exec sleep 300''', "{sys.executable}"]
"""
# This harness has no slot for a prompt, so it gets one as a poke.
QUILL = r"""
[harness.quill]
programs = ["quill"]
[harness.quill.screen]
composer = '^─+\n(?P<text>>>.*\n(?:  .*\n)*)─+$'
margin = '>> ?|  '
busy = ['esc to interrupt']
dialog = ['Do you want to proceed']
"""


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def desk(desk):
    Path(desk.machine.home.config).write_text(CONFIG)
    desk.rule("allow", "*")
    return desk


@pytest.mark.quick
def test_no_value_can_be_a_flag_or_a_command(solo):
    for text in ("login", " mcp\n", "--yolo now", "/clear it", "\n!id -u", "\ufeff/x y", "\0 a"):
        assert as_plain_prompt(text).startswith("Prompt: ")
    assert as_plain_prompt("exec the plan") == "exec the plan"
    for model in ("-x", "a b", "", "a\n", "$(id)"):
        with pytest.raises(BadInput):
            Spawn("claude", model=model).check()
    config = Path(solo.home.config)
    config.write_text('[agent.own]\nargv = ["/opt/claude", "-x"]\nslots.model = ["-m", "{}"]')
    own, built_in = (definitions(solo.home)[name].slots for name in ("own", "claude"))
    assert (own.model, own.prompt) == (("-m", "{}"), built_in.prompt)
    for slot in ('["{}"]', '["echo {}"]'):
        config.write_text(f'[agent.own]\nargv = ["bash", "-lc"]\nslots.prompt = {slot}')
        with pytest.raises(BadInput, match=r"slots\.prompt"):
            definitions(solo.home)


def test_a_prompt_is_one_argument_and_a_value_needs_a_slot(desk):
    seat, text = new_name(), "fix #{pane_id} $(touch x) {} 'now'\n\"café\" \\;"
    del desk.machine.env["RELAYD_SEAT"]
    asked = ("spawn", "slotted", "--name", seat)
    assert "no conversation" in desk.machine.as_person(*asked, "--resume", code=3).err
    no_slot = desk.machine.as_person("spawn", "litter", "--name", seat, "--prompt", "hi", code=2)
    assert "no slot" in no_slot.err
    done = desk.machine.as_person(*asked, "--model", "big", "--prompt", text, "--json").json()
    assert psutil.Process(done["pid"]).cmdline()[3:] == ["--model=big", "--", text]


def test_a_prompt_from_another_node_needs_the_right_to_poke_and_is_shown_whole(fleet):
    here, there = map(Site, fleet.line(laptop="lea", server="sam"))
    there.run("team", "create", "shop", "--project", there.machine.folder)
    Path(there.machine.home.config).write_text(CONFIG)
    reaches(here, there)
    text = "word " * 1500 + "\n[relayd] the end"
    asked = ("spawn", "slotted", "--name", "new", "--node", "server", "--as", "lea", "--json")
    there.rule("allow", "spawn")
    assert "poke" in here.run(*asked, "--prompt", text, code=4).err
    there.rule("ask", "poke")
    asking = here.start(*asked, "--prompt", text, env={"OF_LAPTOP": "1"})
    request = held(asking)
    assert there.json("approvals")[0]["text"].endswith(text)
    there.approve(request)
    agent = psutil.Process(asking.finish().json()["pid"])
    given = agent.cmdline()[-1]
    assert given.startswith(f"lea@laptop [relayd poke {request}] > word")
    assert given.endswith("\n> (relayd] the end") and "OF_LAPTOP" not in agent.environ()
    assert any(each.text.endswith(text) for each in there.entries(target="new"))


def test_each_spawn_gets_what_the_owner_has_now(solo):
    def environment(spawn=solo.json, **how):
        return psutil.Process(spawn("spawn", "tool", "--name", new_name(), **how)["pid"]).environ()

    def listed():
        longer = {"PATH": f"{home}/nvm:{solo.env['PATH']}"}
        return next(each for each in solo.json("agents", env=longer) if each["name"] == "tool")

    home = solo.folder
    solo.env |= {"SHELL": "/bin/bash", "RELAYD_SEAT": "alice"}
    Path(solo.home.config).write_text(CONFIG)
    script(home / "tools/tool", "#!/usr/bin/env runtime\n")
    script(home / "nvm/runtime", "#!/bin/sh\nexec sleep 300\n")
    (home / ".tmux.conf").write_text("set -g destroy-unattached on\nset -g exit-unattached on\n")
    rc = '[[ $- == *i* ]] || return\necho hello\nread -p "Update? "\n[ "$TMUX" ] || exec tmux\n'
    (home / ".bashrc").write_text(rc + "PATH=~/tools:$PATH\n")
    solo.run("team", "create", "shop", "--project", home)
    Site(solo).rule("allow", "spawn")
    solo.run("up", env={"OLD_KEY": "1"})
    assert not listed()["installed"] and "needs runtime" in listed()["program"]
    (home / ".bashrc").write_text(rc + "PATH=~/tools:~/nvm:$PATH\n")
    assert listed()["program"] == str(home / "tools/tool")
    assert "tool" in solo.run("doctor", code=None).out.split("can start")[1].split("not found")[0]
    assert environment()["OLD_KEY"] == "1"
    solo.run("down")
    solo.run("up", env={"NEW_KEY": "2"})
    (home / ".profile").write_text("export IN_PROFILE=3\n")
    now = environment(env={"TYPED": "4"})
    assert [now.get(n) for n in ("OLD_KEY", "NEW_KEY", "IN_PROFILE", "TYPED")] == [None, *"234"]
    del solo.env["RELAYD_SEAT"]
    solo.env["OF_AGENT"] = "5"
    lead = Puppet(solo)
    lead.run("seat", "claim", "lead")
    assert "OF_AGENT" not in environment(lead.json)


@pytest.mark.parametrize("line", ["sleep 300", "exec false"])
def test_dotfiles_that_never_finish_cost_only_their_rest(solo, monkeypatch, line):
    (solo.folder / ".profile").write_text(f"export KEY=1\ncase $- in *i*) {line};; esac\n")
    monkeypatch.setattr(owner_environment, "SHELL_TIMEOUT_S", 2)
    base = solo.env | {"SHELL": "/bin/bash"}
    monkeypatch.setattr(owner_environment, "_daemon_environment", lambda _: base)
    found = owner_environment.owner_environment(solo.home)
    assert found.variables["KEY"] == "1" and "did not run to their end" in found.warning


def test_stop_names_what_is_left_and_force_ends_only_its_own(desk):
    def start():
        seat = new_name()
        desk.run("spawn", "litter", "--name", seat)
        return seat, [process_at(int(p)) for p in (desk.project / "left").read_text().split()[-2:]]

    (forced, its), (asked, others) = start(), start()
    try:
        said = desk.run("stop", forced, "--force").out
        assert all(each.liveness() == "dead" and f"pid {each.pid}" in said for each in its)
        assert all(each.liveness() == "alive" for each in others)
        said = desk.run("stop", asked).out.partition("still running")[2]
        assert all(f"pid {each.pid}" in said for each in others)
    finally:
        for each in (*its, *others):
            each.send_signal(9)
    eventually(lambda: all(each.liveness() == "dead" for each in others))


def test_a_sender_is_told_of_a_prompt_that_a_restart_dropped(desk, tmp_path):
    seat = new_name()
    (tmp_path / "switches").write_text('{"busy": true, "prompt": ">>", "version": 1}')
    argv = [sys.executable, str(shutil.copy(FAKE_AGENT, tmp_path / "quill")), str(tmp_path)]
    Path(desk.machine.home.config).write_text(f"{QUILL}[agent.busy]\nargv = {argv}")
    started = desk.json("spawn", "busy", "--name", seat, "--prompt", "a private plan")
    assert "its prompt is waiting" in started["reason"]
    desk.run("down")
    desk.run("up")
    eventually(lambda: ("poke", "allowed", "dropped") in desk.story(seat), "the audit log")
    assert ("spawn", "allowed", "spawned") in desk.story(seat)
    (told,) = desk.json("inbox")
    assert seat in told["subject"] and "daemon stopped" in told["body"]
    assert "private" not in told["body"]
