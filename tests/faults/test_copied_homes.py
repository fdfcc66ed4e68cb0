import shutil
from pathlib import Path

from tests.support.processes import eventually


def copy_home(source, target):
    """As tar would: sockets and pipes are left behind."""

    def special(folder, names):
        paths = (Path(folder, name) for name in names)
        return [path.name for path in paths if not (path.is_file() or path.is_dir())]

    shutil.copytree(source, target, ignore=special)


def problems(machine):
    return " ".join(problem["what"] for problem in machine.json("status")["problems"])


def assert_all_hold(machines, bodies):
    histories = [machine.bodies() for machine in machines]
    assert sorted(histories[0]) == sorted(bodies)
    assert all(history == histories[0] for history in histories)


def test_a_restored_node_that_writes_before_it_reconnects_keeps_both_pasts(fleet, tmp_path):
    a, b, c = machines = fleet.line(a="alice", b="bob", c="carol")
    c.run("down")
    copy_home(c.home.path, tmp_path / "old")
    c.send("carol", "alice", "forgotten")
    c.run("sync")
    answer = a.send("alice", "carol", "answered")
    fleet.settle([a, b])

    shutil.rmtree(c.home.path)
    copy_home(tmp_path / "old", c.home.path)
    rewritten = c.send("carol", "alice", "same number again")
    c.run("up")
    fleet.settle(machines)
    c.send("carol", "alice", "afterwards")
    eventually(lambda: c.receipts(rewritten) == {"alice": "replicated"})
    fleet.settle(machines)
    assert_all_hold(machines, ["forgotten", "answered", "same number again", "afterwards"])
    assert a.receipts(answer) == {"carol": "replicated"}
    assert problems(c) == ""  # its own past is no twin


def test_a_copied_home_forks_and_third_nodes_carry_both_branches(fleet):
    a, b, c = fleet.line(a="alice", b="bob", c="carol")
    c.run("down")
    twin = fleet.machine("twin", init=False)
    copy_home(c.home.path, twin.home.path)
    c.send("carol", "alice", "original")
    twin.send("carol", "alice", "copy")
    # The two never meet, nor share a neighbour: c - b - a - twin.
    twin.run("peer", "remove", "b")
    twin.run("peer", "link", "a", "--at", a.address)
    c.run("up")
    fleet.settle(machines := [a, b, c, twin])
    assert_all_hold(machines, ["original", "copy"])

    c.send("carol", "bob", "original, live")
    twin.send("carol", "bob", "copy, live")
    a.send("alice", "carol", "for both")
    fleet.settle(machines)
    assert_all_hold(machines, ["original", "copy", "original, live", "copy, live", "for both"])
    for machine in (c, twin):
        assert "Two live nodes" in problems(machine)


def test_twins_that_dial_one_node_both_send_and_receive(fleet):
    a, b = fleet.line(a="alice", b="bob")
    b.run("down")
    twin = fleet.machine("twin", init=False)
    copy_home(b.home.path, twin.home.path)
    for machine in (b, twin):
        machine.run("up")
    for machine in (b, twin):
        machine.send("bob", "alice", machine.name)
    a.send("alice", "bob", "for both")
    fleet.settle([a, b, twin])
    assert_all_hold([a, b, twin], ["b", "twin", "for both"])
    assert problems(a) == ""
