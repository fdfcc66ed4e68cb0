"""An id says which team is meant."""

from pathlib import Path

import pytest

from tests.support.processes import eventually
from tests.workers.test_resident import lines, problems, start

OTHER = ("--team", "other")


@pytest.fixture
def two(solo):
    (solo.folder / "project").mkdir()
    solo.run("team", "create", "other", "--project", solo.folder / "project")
    for name in ("alice", "bob"):
        solo.run("seat", "add", name, *OTHER)
    return solo


def test_a_worker_retries_and_drops_by_id(two):
    start(two, "echo run >> log; false", "--attempts", "1", *OTHER)
    message = two.send("alice", "bob", "fails", *OTHER)
    settle = ("work", "--name", "bob")
    eventually(lambda: problems(two), "it to be set aside")
    two.run(*settle, "--retry", message, "--team", "shop", code=3)
    two.run(*settle, "--retry", message[:12])
    eventually(lambda: len(lines(two)) == 2 and problems(two), "the second failure")
    two.run(*settle, "--drop", message[:12], env={"RELAYD_TEAM": "shop"})
    assert two.receipts(message) == {"bob": "acked"}


def test_an_agent_is_spawned_in_its_tasks_team(two):
    Path(two.home.config).write_text('[agent.idler]\nargv = ["cat"]\n')
    two.run("policy", "add", "allow", "--op", "*", "--from", "alice@solo", *OTHER)
    task = two.json("task", "add", "Ship it", *OTHER)["id"][:12]
    spawn = ("spawn", "idler", "--name", "builder", "--task", task, "--as", "alice")
    two.run(*spawn)
    assert two.json("task", "show", task)["owner"] == "builder"
    assert "builder" in two.seats(*OTHER)


def test_a_tasks_id_outweighs_the_usual_team_but_not_a_named_one(two):
    task = two.json("task", "add", "Ship it", *OTHER)["id"][:12]
    usual = {"RELAYD_TEAM": "shop"}
    two.run("task", "claim", task, "--as", "bob", env=usual)
    assert two.json("task", "show", task, env=usual)["owner"] == "bob"
    two.run("task", "show", task, "--team", "shop", code=3)
