from pathlib import Path

from tests.support.processes import eventually


def roles(machine):
    return {node["name"]: node["role"] for node in machine.json("status")["teams"][0]["nodes"]}


def test_an_admin_removes_members_only_and_only_while_appointed(fleet):
    a, b, c = fleet.line(a="alice", b="bob", c="carol")
    assert roles(c) == {"a": "founder", "b": "admin", "c": "member"}
    assert "founder" in b.run("team", "admin", "add", "c", code=4).err
    assert "cannot be removed" in b.run("team", "remove-node", "a", code=4).err
    a.run("team", "admin", "add", "c")
    fleet.settle([a, b, c])
    assert "removes an admin" in b.run("team", "remove-node", "c", code=4).err

    a.run("team", "admin", "remove", "c")
    fleet.settle([a, b, c])
    c.run("team", "invite", code=4)
    b.run("team", "remove-node", "c")
    a.run("team", "admin", "remove", "b")
    fleet.settle([a, b])
    assert roles(a) == roles(b) == {"a": "founder", "b": "member"}


def test_a_removed_nodes_late_mail_is_marked_and_stalls_no_honest_stream(fleet):
    a, b, c = fleet.line(a="alice", b="bob", c="carol")
    a.run("down")
    a.run("team", "remove-node", "c")
    late = c.send("carol", "alice,bob", "late")
    b.run("wait", "--as", "bob", "--timeout", "30")
    b.send("bob", "carol", "depends on it", "--reply-to", late)
    a.run("up")
    fleet.settle([a, b])
    for machine in (a, b):
        marks = [(each["body"], each["after_removal"]) for each in machine.json("history")]
        assert marks == [("late", True), ("depends on it", False)]
    a.run("wait", "--as", "alice", "--timeout", "0.1", code=5)

    a.send("alice", "bob", "without carol")
    fleet.settle([a, b])
    eventually(lambda: c.json("status")["links"][0]["state"] == "refused")
    assert "without carol" not in c.bodies()


def test_a_node_in_two_teams_leaks_neither(fleet):
    hub = fleet.machine("hub")
    members = {team: fleet.machine(f"{team}-node") for team in ("walrus", "osprey")}
    secrets = {}
    for team, member in members.items():
        hub.run("team", "create", team)
        member.join(hub, team)
        hub.run("seat", "add", f"{team}-host", "--team", team)
        member.run("seat", "add", f"{team}-guest")
        with member.open() as node:
            keys = [node.me, *node.readers()]
        secrets[team] = [team.encode(), *keys, *(key.hex()[:12].encode() for key in keys)]
    for team, member in members.items():
        fleet.settle([hub, member])
        hub.send(f"{team}-host", f"{team}-guest", f"{team} plans", "--team", team)

    for (team, member), other in zip(members.items(), reversed(members), strict=True):
        member.run("sync")
        assert member.bodies() == [f"{team} plans"]
        known = member.run("status", "--json").stdout
        member.run("down")
        files = (path for path in Path(member.home.path).rglob("*") if path.is_file())
        known += b"".join(path.read_bytes() for path in files)
        assert all(secret in known for secret in secrets[team])  # the search can find them
        assert not [secret for secret in secrets[other] if secret in known]


def test_a_node_forwards_kinds_that_it_does_not_know(fleet):
    a, b, c = fleet.line(a="alice", b="bob", c="carol")
    with a.open() as node, node.transaction():
        (team,) = node.readers()
        written = [node.append(team, kind, b"\xc1 later") for kind in ("poll.open", "mail.recall")]
    a.send("alice", "carol", "behind them")
    fleet.settle([a, b, c])
    with c.open() as node:
        held = {entry.id: entry.event for entry in node.entries(team)}
    assert all(held[entry.id] == entry.event for entry in written)
    assert c.bodies() == ["behind them"]
    for machine in (b, c):
        machine.run("status", "--check")
