import time
from pathlib import Path

import psutil
import pytest

from relayd.rooms import directory
from relayd.rooms.settings import idle_stop
from relayd.seats.directory import Seats
from relayd.teams.directory import find_team
from relayd_auth.errors import BadInput
from tests.support.control import Site, reaches
from tests.support.processes import eventually


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def pair(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    laptop.env["RELAYD_SEAT"] = "alice"
    server.run("team", "create", "shop", "--project", server.folder)
    Path(server.home.config).write_text('[agent.idler]\nargv = ["cat"]\n')
    Site(server).rule("allow", "spawn")
    reaches(laptop, server)
    with laptop.open() as node:
        return laptop, server, directory.open_room(find_team(node, "shop"), "plan")


def launch(asker, name, *more):
    return asker.json(
        "spawn", "idler", "--node", "server", "--name", name, "--room", "plan", *more
    )["pid"]


def test_the_target_stops_an_unwatched_agent_unless_it_is_pinned(fleet, pair):
    laptop, server, room = pair

    def pin(machine, pinned):
        with machine.open() as node:
            seats = Seats(find_team(node, "shop"))
            where = directory.open_room(seats.team, "elsewhere") if pinned else room
            directory.pin(seats, where, seats.find("kept"), pinned=pinned)

    lasting, kept = launch(laptop, "lasting"), launch(laptop, "kept", "--idle-stop", "3")
    pin(laptop, True)
    idle = launch(laptop, "idle", "--idle-stop", "3")
    fleet.settle([laptop, server])
    with laptop.open() as node:
        assert {m.seat for m in directory.describe(node, room).members} == {
            "lasting",
            "kept",
            "idle",
        }
    (note,) = server.json("inbox", "--list", "--seat", "idle")
    assert note["from"] == "relayd" and room.id.hex()[:12] in note["subject"]
    laptop.kill_daemon()
    Site(server).ends("idle", ("spawn", "allowed", "spawned"), ("stop", "allowed", "stopped"))
    spawned, stopped = Site(server).entries(target="idle")
    assert room.id.hex()[:12] in spawned.text and "3 s" in spawned.text
    assert stopped.sender == "relayd@server"
    assert [is_running(pid) for pid in (idle, kept, lasting)] == [False, True, True]
    server.run("down")
    pin(server, False)
    restarted = time.monotonic()
    server.run("up")
    eventually(lambda: not is_running(kept), "the unpinned agent to stop")
    assert time.monotonic() - restarted > 3 and is_running(lasting)


@pytest.mark.quick
def test_the_setting(solo):
    assert idle_stop(solo.home) == 300
    for written, seconds in (('"2m"', 120), ("45", 45), ('"Never"', None)):
        Path(solo.home.config).write_text(f"[rooms]\nidle_stop = {written}\n")
        assert idle_stop(solo.home) == seconds
    for written in ('"soon"', "0", "true"):
        Path(solo.home.config).write_text(f"[rooms]\nidle_stop = {written}\n")
        with pytest.raises(BadInput, match="idle_stop"):
            idle_stop(solo.home)
