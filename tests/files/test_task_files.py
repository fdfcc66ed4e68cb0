"""Notes and handovers carry files through every door."""

from relayd_api.client import Client, Handover
from tests.files.test_keeping import stored
from tests.support.processes import eventually
from tests.support.releases import McpPipe


def test_a_successor_has_the_files_while_their_author_is_away(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    for name, size in (("log", 1), ("plan", 2), ("shot", 3)):
        (laptop.folder / name).write_bytes(b"x" * size)
    task = laptop.json("task", "add", "job", "--as", "alice")["id"]
    laptop.run("task", "claim", task, "--as", "alice")
    laptop.run("task", "note", task, "first", "--attach", "log", "--as", "alice")
    too_long = ("task", "note", task, "x" * 20_000, "--attach", "log", "--as", "alice")
    assert "Shorten the note" in laptop.run(*too_long, code=None).err
    record = ("--state", "half", "--next", "rest", "--attach", "plan", "--as", "alice")
    shown = laptop.json("task", "handover", task, *record)
    assert [each["name"] for each in shown["handover"]["attachments"]] == ["plan"]
    assert [each["note"] for each in shown["history"]] == ["", "", "first", ""]

    eventually(lambda: stored(server) == [2], "the handover's file, and no other")
    assert server.run("file", "get", task, "log", "-o", "-", "--timeout", "20").out == "x"
    laptop.run("down")
    assert "plan (2 bytes, here)" in server.run("task", "claim", task, "--as", "bob").out
    with Client(home=server.home) as client:
        tasks = client.team("shop", "bob").tasks
        tasks.note(task, "", attach=[("log", b"newer")])
        tasks.hand_over(task, Handover(state="s", next_action="n"), attach=[("map", b"m")])
    server.run("file", "get", task, "-o", "got/")
    got = {path.name: path.read_bytes() for path in (server.folder / "got").iterdir()}
    assert got == {"log": b"newer", "plan": b"xx", "map": b"m"}
    server.run("verify")


def test_an_agent_attaches_from_its_project_and_erasing_takes_the_file(solo):
    solo.folder = solo.folder / "project"
    solo.folder.mkdir()
    (solo.folder / "log").write_text("secret")
    (solo.folder.parent / "outside").write_text("private")
    task = solo.json("task", "add", "job", "--as", "alice")["id"]
    solo.run("up")
    agent = McpPipe(solo, "alice")
    agent.call("task_claim", id=task)
    outside = {"id": task, "text": "see", "attach": ["../outside"]}
    assert agent.ask("tools/call", name="task_note", arguments=outside)["isError"]
    agent.call("task_note", id=task, text="see", attach=["log"])
    agent.call("task_handover", id=task, state="s", next_action="n", attach=["log"])
    assert "log is at " in agent.call("file_get", id=task)

    for each in solo.json("file", "list"):
        solo.run("erase", each["id"], "--yes", "--as", "alice")
    assert not any(step["attachments"] for step in solo.json("task", "show", task)["history"])
    eventually(lambda: stored(solo) == [], "the file to go")
    solo.run("verify")
