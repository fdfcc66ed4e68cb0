"""What gives or takes away access is for people and scripts, and never for an agent."""

import httpx
import pytest

from relayd.access.membership import admit
from relayd.teams.directory import find_team
from relayd_auth.keys import SigningKey

AGENT = {"CODEX_THREAD_ID": "a-conversation"}
GRANTED, OTHER = (SigningKey(bytes([n]) * 32).public.hex() for n in (1, 2))
GUARDED = [
    ("team", "invite"),
    ("team", "admin", "add", "server"),
    ("team", "admin", "remove", "server"),
    ("team", "remove-node", "server"),
    ("key", "grant", OTHER, "--seat", "bob"),
    ("key", "revoke", GRANTED),
]


def stored(machine):
    with machine.open() as node:
        return node.last_pos(), *(
            node.db.rows(f"SELECT * FROM {t}") for t in ("grants", "invitations")
        )


@pytest.mark.parametrize("command", GUARDED, ids=lambda words: " ".join(words)[:20])
def test_an_agent_is_refused_and_a_script_is_not(solo, command):
    with solo.open() as node:
        admit(node, find_team(node, "shop").id, SigningKey.generate().public, "server")
    solo.run("key", "grant", GRANTED, "--seat", "alice")
    before = stored(solo)
    assert "An agent may not" in solo.run(*command, env=AGENT, code=4).err
    assert stored(solo) == before
    solo.run(*command)


def test_an_agent_does_not_join_a_team(fleet, solo):
    token, other = solo.as_person("team", "invite").out.strip(), fleet.machine("other")
    refused = other.run("team", "join", token, "--via", solo.tunnel, env=AGENT, code=4)
    assert "An agent may not" in refused.err
    assert other.json("team", "list") == []


def test_an_agent_does_not_restore_a_backup(solo):
    solo.run("backup")
    solo.send("alice", "bob", "written after the backup")
    before = stored(solo)
    assert "An agent may not" in solo.run("restore", env=AGENT, code=4).err
    assert stored(solo) == before
    solo.run("restore")
    assert stored(solo) != before


def test_an_agent_does_not_log_the_browsers_out(solo):
    solo.run("up")
    httpx.get(solo.as_person("web", "--print-url").out.split()[0], trust_env=False)
    assert "An agent may not" in solo.run("web", "--logout", env=AGENT, code=4).err
    assert solo.json("web", "--logout") == {"ended": 1}
