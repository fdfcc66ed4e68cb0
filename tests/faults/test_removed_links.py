"""Who may change links, and what becomes of the links of a removed node."""

from relayd_sync.links.report import read_report
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage.events import check
from tests.support.processes import eventually


def dialled(machine):
    """By the list, by status and by the daemon itself, which must agree."""
    listed = [link["peer"] for link in machine.json("peer", "list")]
    shown = [x["peer"] for x in machine.json("status")["links"] if x["direction"] == "out"]
    dialling = [link for link in read_report(machine.home.link_report).links if link.dialled]
    return listed if listed == shown and len(listed) == len(dialling) else None


def test_members_dial_a_removed_node_only_while_they_share_another_team(fleet):
    a, b = fleet.line(a="alice", b="bob")
    c = fleet.machine("c")
    c.join(a)
    a.run("team", "create", "club")
    for machine in (b, c):
        machine.join(a, "club")
    fleet.settle([a, b, c])
    b.run("peer", "link", "c", "--at", c.listen())

    a.run("team", "remove-node", "c", "--team", "shop")
    fleet.settle([a, b])
    eventually(lambda: dialled(b) == ["a", "c"])
    a.run("team", "remove-node", "c", "--team", "club")
    eventually(lambda: dialled(b) == ["a"])
    assert b.json("status")["problems"] == []
    assert "no longer shares" in b.run("peer", "link", "c", "--at", c.address, code=4).err


def test_a_node_that_knows_of_its_removal_stops_dialling(fleet):
    a, b = fleet.line(a="alice", b="bob")
    a.run("down")
    a.run("team", "remove-node", "b")
    with a.open() as remover, b.open() as removed:
        (team,) = remover.readers()
        # Members send it nothing more, so it is handed the news here.
        raws = remover.db.column("SELECT raw FROM events ORDER BY pos")
        with removed.transaction():
            ingest(removed, team, [check(team, raw) for raw in raws], OrphanBuffer())
    eventually(lambda: dialled(b) == [])
    assert b.json("status")["links"] == []


def test_an_agent_may_not_change_links(fleet):
    a, b = fleet.line(a="alice", b="bob")
    agent = {"CODEX_THREAD_ID": "1"}
    for arguments in [
        ("peer", "add", "server", "--ssh", "false"),
        ("peer", "link", "a", "--at", a.address),
        ("peer", "remove", "a"),
    ]:
        assert "An agent may not" in b.run(*arguments, env=agent, code=4).err
    assert "An agent may not" in b.run("pair", stdin='{"type":"introduce"}', env=agent).out
    assert dialled(b) == ["a"]
