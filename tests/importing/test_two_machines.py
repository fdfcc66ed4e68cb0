from tests.support.imports import Agmsg, bring, mail, read_by, sample


def copies(tmp_path):
    """One history, with other row numbers and event ids in each copy."""
    one, two = Agmsg(tmp_path / "one"), Agmsg(tmp_path / "two")
    for body in ("ping", "ping", "done"):
        one.send(body, sender="alice", to="bob")
    for number, body in enumerate(("done", "ping", "ping")):
        two.send(body, sender="alice", to="bob", id=f"pulled-{number}")
    two.mark_read("pulled-0", agent="bob")
    return one.folder, two.folder


def test_an_import_first_learns_what_a_peer_imported(fleet, tmp_path):
    (near, far), (one, two) = fleet.line(near="alice", far="bob"), copies(tmp_path)
    far.run("down")
    report = near.json("import", "agmsg", one)
    assert report["teams"][0]["seats_added"] == []
    assert any("bob lives on far" in note["text"] for note in report["notes"])
    (team,) = far.json("import", "agmsg", two)["teams"]
    assert (team["imported"], team["already_here"], team["newly_read"]) == (0, 3, 1)
    assert [m["body"] for m in far.json("inbox", "--as", "bob")] == ["ping", "ping"]


def test_imports_that_cross_are_shown_once(fleet, tmp_path):
    machines = fleet.line(near="alice", far="bob")
    machines[1].run("down")
    for machine, folder in zip(machines, (sources := copies(tmp_path)), strict=True):
        assert bring(machine, "agmsg", folder).teams[0].imported == 3
    machines[1].run("sync")
    assert mail(machines[0]) == mail(machines[1]) and len(mail(machines[0])) == 3
    bring(machines[1], "agmsg", sources[1])
    assert read_by(machines[1]) == {"ping": [], "done": ["bob"]}


def test_imported_mail_is_found_on_a_second_node(fleet):
    near, far = fleet.line(near="alice", far="bob")
    for tool in ("agmsg", "roundtable"):
        near.run("import", tool, sample(tool), "--team", "shop")
    fleet.settle([near, far])
    assert len(mail(far)) == 7
    for query, sender in (("データベース", "lead"), ("parse.py", "worker"), ("quote", "claude")):
        assert [each["from"] for each in far.json("search", query)] == [sender]
