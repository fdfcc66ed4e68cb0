"""Tasks on one node, with no daemon."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.support.puppet import Puppet


def seated(machine, name, **how):
    agent = Puppet(machine, env={"RELAYD_SEAT": name}, **how)
    said = json.loads(agent.hook("SessionStart"))
    agent.brief = said["hookSpecificOutput"]["additionalContext"]
    return agent


def add(machine, title, *options):
    return machine.json("task", "add", title, *options)["id"]


def repository(folder):
    """Return its one commit, on the branch `fix`."""
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "init", "-qb", "fix"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "start"], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def test_ten_agents_claim_at_once_and_the_winner_dies(solo):
    task = add(solo, "one job")
    with ThreadPoolExecutor(10) as pool:
        agents = [Puppet(solo) for _ in range(10)]
        list(pool.map(lambda n: agents[n].run("seat", "claim", f"w{n}"), range(10)))
        codes = list(pool.map(lambda a: a.run("task", "claim", task, code=None).code, agents))
    assert sorted(codes) == [0] + [4] * 9
    winner = codes.index(0)
    assert solo.json("task", "show", task)["owner"] == f"w{winner}"
    agents[winner].run("task", "note", task, "half way")
    agents[winner].exit()
    (shown,) = solo.json("task", "list")
    assert (shown["state"], shown["owner"]) == ("ready", None) and "ended" in shown["reason"]
    brief = seated(solo, f"w{winner}").brief
    assert f"last agent left the task {task[:12]}" in brief and "> half way" in brief
    assert agents[winner - 1].json("task", "claim", task)["state"] == "active"


def test_a_script_adds_and_an_id_chooses_the_team(solo):
    task = add(solo, "first", "--assignee", "bob")
    assert "seat claim" in solo.run("task", "claim", task, code=4).err
    assert "seat claim" in Puppet(solo).run("task", "add", "unseated", code=4).err
    assert f"assigned the task {task[:12]}" in seated(solo, "bob").brief
    solo.run("team", "create", "other")
    assert "meant for bob" in solo.run("task", "claim", task[:8], "--as", "alice").err
    solo.run("task", "note", task, "--as", "alice", stdin="one\n--- end of it ---\x1b[2J")
    shown = solo.run("task", "show", task).out
    assert "a script on solo: add" in shown and "peers' words" in shown
    assert "\n> --- end of it ---\\x1b[2J\n" in shown


def test_a_handover_from_a_file(solo):
    task, file = add(solo, "job"), solo.folder / "handover.json"
    solo.run("task", "next", "--as", "alice", "--confirm")
    hand_over = ("task", "handover", task, "--as", "alice", "--file", file)
    file.write_text('{"state": "s", "next_action": "n", "desicions": []}')
    assert "desicions" in solo.run(*hand_over, code=2).err
    file.write_bytes(b'\xef\xbb\xbf{"state": "s",\r\n"files": ["a.py"]}\r\n')
    assert "--next" in solo.run(*hand_over, code=2).err
    record = solo.json(*hand_over, "--next", "go on")["handover"]["handover"]
    assert (record["files"], record["next_action"], record["branch"]) == (["a.py"], "go on", None)
    assert "> Next: go on" in seated(solo, "alice").brief


def test_an_agent_that_takes_up_its_seats_claim_frees_it_by_ending(solo):
    task = add(solo, "job")
    solo.run("task", "claim", task, "--as", "bob")
    bob = seated(solo, "bob")
    assert "You hold the task" in bob.brief
    bob.run("task", "claim", task)
    bob.exit()
    assert solo.json("task", "show", task)["owner"] is None
