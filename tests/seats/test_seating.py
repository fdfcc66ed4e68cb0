"""However an agent is started it is seated or told why not, and only it uses the seat."""

import os
import subprocess

import pytest

from relayd.seats.recognition import agents_in
from relayd.system.process_tree import Process, ProcessInfo
from tests.support.processes import eventually, program, require_linux
from tests.support.puppet import Puppet


@pytest.fixture
def project(solo):
    folder = solo.folder / "shop"
    (folder / "src").mkdir(parents=True)
    solo.run("team", "create", "shop", "--project", folder)
    solo.run("up")
    return folder


def started(machine, session=None, **how):
    agent = Puppet(machine, **how)
    agent.session = session or agent.session
    agent.greeting = agent.hook("SessionStart")
    return agent


def seat_of(agent):
    return agent.greeting.partition("You are ")[2].partition(" ")[0]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("chain", "agents"),
    [
        ("/h/.local/share/claude/versions/2.1.3", "claude"),
        ("node --no-warnings /n/@anthropic-ai/claude-code/cli.js", "claude"),
        ("claude-2.1.3 < sh -c claude < npm exec @anthropic-ai/claude-code", "claude"),
        ("/nix/.claude-wrapped -c < env-tool < bash /h/bin/claude", "claude"),
        ("codex-x86_64-unknown-linux-musl < bun /n/codex.js", "codex"),
        ("/n/.opencode x < /h/shims/opencode x", "opencode"),
        ("node --max-old-space-size=9 /n/opencode x < node /n/opencode x", "opencode"),
        ("claude -p x < bash -c claude < claude", "claude claude"),
        ("codex exec < node /n/codex.js exec < bash -c codex < claude", "codex claude"),
        ("claude-monitor < vim claude < codex-linux-sandbox", ""),
    ],
)
def test_an_agent_is_known_however_it_is_installed(solo, chain, agents):
    lines = [line.split() for line in chain.split(" < ")]
    ancestors = [ProcessInfo(Process(pid, 0), argv, argv[0]) for pid, argv in enumerate(lines)]
    assert [name for name, _ in agents_in(solo.home, ancestors)] == agents.split()


def test_further_agents_are_numbered_in_any_worktree_and_get_their_seats_back(solo, project):
    git = ["git", "-C", project, "-c", "user.name=a", "-c", "user.email=a@b"]
    for words in ("init", "commit --allow-empty -m a", "worktree add ../feature", "worktree add w"):
        subprocess.run([*git, *words.split()], env=solo.env, check=True, capture_output=True)
    (solo.folder / "link").symlink_to(project / "src")
    folders = (solo.folder / "link", solo.folder / "feature", project / "w")
    first, second, third = (started(solo, cwd=folder) for folder in folders)
    assert list(map(seat_of, (first, second, third))) == ["claude", "claude-2", "claude-3"]
    for agent in (first, second, third):
        agent.exit()
    assert seat_of(started(solo, third.session, cwd=project)) == "claude-3"
    assert seat_of(started(solo, cwd=project)) == "claude"
    named = [*solo.command, "run", "--name", "named", "--"]
    assert seat_of(started(solo, second.session, launcher=named)) == "named"
    assert seat_of(started(solo, first.session, cwd=project)) == "claude-2"
    assert (
        seat_of(started(solo, harness="codex", flags=["--cd=feature"], cwd=solo.folder)) == "codex"
    )


def test_a_named_agent_resumes_a_conversation_whose_end_is_not_yet_recorded(solo, project):
    solo.run("down")
    earlier = started(solo, cwd=project)
    named = Puppet(solo, launcher=[*solo.command, "run", "--name", "named", "--"])
    named.run("whoami")
    earlier.exit()
    named.session = earlier.session
    assert "You are named" in named.hook("SessionStart")


def test_an_agent_with_no_seat_is_told_why_and_so_is_doctor(solo, project):
    headless = started(solo, cwd=project, flags=["-p", "hello"])
    first = started(solo, cwd=project)
    twin = started(solo, first.session, cwd=project)
    outside = started(solo)
    named = started(solo, cwd=project, flags=["-p"], env={"RELAYD_SEAT": "nightly"})
    assert (seat_of(first), seat_of(named)) == ("claude", "nightly")
    solo.send("bob", "claude", "secret")
    assert "headless" in headless.greeting and "also open" in twin.greeting
    assert "also open" in twin.run("inbox", code=4).err
    assert twin.hook("UserPromptSubmit") == twin.hook("Stop") == ""

    lines = solo.run("doctor", code=None).out.split(", process ")[1:]
    told = {int(line.split()[0]): line for line in lines}
    assert told.keys() == {headless.pid, twin.pid, outside.pid}
    for agent, words in ((headless, "headless"), (twin, "also open"), (outside, "no team's")):
        assert words in " ".join(told[agent.pid].split())

    twin.run("seat", "claim", "other")
    assert [each.json("whoami")["seat"] for each in (first, twin)] == ["claude", "other"]
    assert "secret" in first.hook("Stop")


def test_a_helper_leaves_the_mail_unread_and_is_named_as_a_helper(solo, project):
    agent = started(solo, cwd=project)
    sent = solo.send("bob", "claude", "for the parent")
    nested = solo.folder / "opencode"
    nested.write_text('"$@"; exit')
    helper = ["sh", str(nested), *solo.command]
    assert "for the parent" in agent.call([*helper, "inbox"]).out
    assert agent.call([*helper, "read", sent]).code == 0
    assert agent.call([*helper, "ack", sent]).code == 4
    assert agent.call([*helper, "seat", "release", "claude"]).code == 4
    agent.call([*helper, "send", "bob", "from below"])
    agent.run("send", "bob", "from above")
    assert [each["helper"] for each in solo.json("history")] == [False, True, False]
    assert solo.run("inbox", "--as", "bob").out.count("(a helper of that agent)") == 1

    for agent_id, unread in (("sub", 1), (None, 0)):
        agent.hook("PreToolUse", agent_id=agent_id, tool_input={"command": "relayd inbox"})
        assert "for the parent" in agent.call(["sh", "-c", "eval 'relayd inbox'; exit"]).out
        assert agent.json("whoami")["unread"] == unread


def test_a_restarted_container_frees_its_seat_and_task_and_one_beside_it_does_not(solo):
    require_linux("a pid namespace")
    unshare = [program("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    unshare += ["--map-root-user"] * bool(os.geteuid())
    task = solo.json("task", "add", "Paint", "--as", "bob")["id"]
    first = Puppet(solo, launcher=[*unshare, *solo.command, "run", "--name", "alice", "--"])
    first.run("task", "claim", task)
    second = Puppet(solo, launcher=[*unshare, "sh", "-c", '"$@"; exit', "sh"])
    second.run("seat", "claim", "alice", code=4)
    first.exit()
    second.run("up")
    eventually(lambda: second.json("task", "show", task)["state"] == "ready", "the task")
    second.run("seat", "claim", "alice")
    second.exit()
