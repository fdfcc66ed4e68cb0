"""A tab that Chromium itself has put in the background."""

from pathlib import Path

from relayd.seats.caller import user_name
from tests.support.browser import login_link
from tests.support.control import Site
from tests.support.processes import eventually
from tests.support.window import Window


def test_a_hidden_room_counts_what_needs_you_keeps_no_agent_and_catches_up(solo):
    solo.run("team", "create", "shop", "--project", solo.folder)
    Path(solo.home.config).write_text(
        '[agent.idler]\nargv = ["cat"]\n[notify]\ncommand = ["true"]\n'
    )
    path = "/rooms/" + solo.json("room", "create", "plan")["id"]
    window, link = Window(solo), login_link(solo)
    window.open(link)
    room = window.open(link.partition("/login")[0] + path)
    room.evaluate("window.unreloaded = true")
    solo.as_person("spawn", "idler", "--name", "idler", "--room", "plan", "--idle-stop", "4s")
    room.wait_for("document.querySelector('#member-idler') !== null")

    window.open("about:blank")
    room.wait_for("document.hidden")
    solo.run("room", "post", "plan", "Said behind your back.", "--as", "alice")
    stopped = ("stop", "allowed", "stopped")
    eventually(lambda: stopped in Site(solo).story("idler"), "the idle stop")
    assert not room.evaluate("document.title").startswith("(")
    solo.send("alice", f"{user_name()}@solo", "Which port?")
    room.wait_for("document.hidden && document.title.startsWith('(1) plan')")

    room.bring_to_front()
    room.wait_for("document.body.innerText.includes('Said behind your back.')")
    room.wait_for("document.querySelector('#member-idler').innerText.includes('no agent')")
    assert room.evaluate("document.body.innerText").count("Said behind your back.") == 1
    assert room.evaluate("window.unreloaded")
