"""Files are attached and got through every interface, and an agent attaches only its own."""

import hashlib
import os
import random
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from relayd.common.limits import MAX_BODY_BYTES
from relayd.files import confinement, copies, copy_records
from relayd.files.attachments import Attachment, check_attachments
from relayd.files.operations import find_files
from relayd.files.uploads import upload_id
from relayd.mail import messages, sending
from relayd.seats.caller import Caller
from relayd_api.client import Client, Draft, SigningKey
from relayd_auth import errors
from relayd_sync.files.store import FileStore
from tests.support.processes import eventually, free_address
from tests.support.releases import McpPipe

BLOB = random.Random(15).randbytes(2_500_000)
ALICE = Caller(seat="alice")


def write(path, content=b"text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def states(machine, *options):
    return {each["name"]: each["state"] for each in machine.json("file", "list", *options)}


@pytest.mark.quick
def test_names_are_labels_and_format_1_reads_them_in_the_body(solo):
    with solo.open() as node:
        store = FileStore(node.home.files)
        names = [
            "../../.ssh/config",
            "a.log",
            "A.log",
            "..",
            "x\n\x1b[2J\udcff",
            "é" * 300 + ".png",
        ]
        uploads = [upload_id(node, name, store.add([b"%d" % n])) for n, name in enumerate(names)]
        draft = sending.Draft(to="bob", body="See\n", attach=[*uploads, uploads[0]], key="k")
        sent = sending.send_as(node, ALICE, draft)
        shown = messages.get(node, sent.id)
        *short, long = [each.name for each in shown.attachments]
        assert short == ["config", "a.log", "A-2.log", "file", "x__[2J_"]
        assert len(long) == 200 and long.endswith("é.png") and shown.body == "See\n"
        raw = node.db.value("SELECT raw FROM events WHERE id = ?", bytes.fromhex(sent.id))
        assert b"See\n\n\nAttached: config (1 bytes)\nAttached: a.log" in raw
        assert not sending.send_as(node, ALICE, draft).warnings
        draft.attach = uploads[:1]
        assert "not sent" in sending.send_as(node, ALICE, draft).warnings[0]

        file = find_files(node, ALICE, sent.id, "CONFIG").only().file
        with pytest.raises(errors.BadInput):
            check_attachments([Attachment("../x", file)])
        for body, attach, words in [
            ("x", [node.home.key], "not the id of an upload"),
            ("x", [uploads[0].replace(file.sha256.hex(), "0" * 64)], "not the id of an upload"),
            ("x", uploads[:1] * 101, "the limit is 100"),
            ("x" * MAX_BODY_BYTES, uploads, "with the names of its files"),
        ]:
            with pytest.raises(errors.BadInput, match=words):
                sending.send_as(node, ALICE, sending.Draft(to="bob", body=body, attach=attach))


@pytest.mark.quick
def test_an_agent_attaches_only_from_its_own_folders(solo, monkeypatch):
    home = solo.folder.resolve()
    monkeypatch.setenv("HOME", str(home))
    project, secret = home / "shop", write(home / "shop-private/secret")
    write(project / "src/ok")
    (project / "inner").symlink_to("src/ok")
    (project / "outer").symlink_to(secret)
    (project / "up").symlink_to(home)
    os.link(write(home / "linked"), project / "hard")
    os.mkfifo(project / "pipe")
    worktree = write(home / ".relayd/worktrees/one/made").parent
    write(home / ".relayd/worktrees/two/made")

    def size(path, cwd=project):
        with solo.open() as node:
            within = confinement.confinement_of(node, Caller(cwd=str(cwd)))
            return within.room_needed(FileStore(node.home.files), [str(path)])[0]

    assert size("src/ok") == size("inner") == size(project / "src/ok") == 4
    assert size("made", worktree) == 4
    outside = [secret, "../shop-private/secret", "outer", "up/shop-private/secret", "hard", "../no"]
    for refused in [*zip(outside), ("../two/made", worktree), (secret, home), (secret, "/")]:
        with pytest.raises(errors.Refused):
            size(*refused)
    for bad in ("pipe", "src", "missing", "a\0b"):
        with pytest.raises(errors.BadInput):
            size(bad)

    write(Path(solo.home.config), b'[files]\nattach_from = ["~"]\n')
    assert size(secret) == 4
    with pytest.raises(errors.Refused):
        size(solo.home.key)

    def swap_after_the_check(self, real):
        (project / "src").rename(project / "moved")
        (project / "src").symlink_to(secret.parent)
        return True

    monkeypatch.setattr(confinement.Confinement, "_permits", swap_after_the_check)
    with pytest.raises(errors.BadInput, match="Cannot attach"):
        size("src/secret")


@pytest.mark.quick
def test_a_copy_for_an_agent_follows_no_link_and_can_be_removed(solo):
    project, victim = solo.folder.resolve() / "shop", write(solo.folder / "other/victim")
    project.mkdir()
    file = Attachment("AGENTS.md", FileStore(solo.home.files).add([b"new"]))
    (project / ".relayd-files").symlink_to(victim.parent)
    with pytest.raises(errors.RelaydError, match="Cannot write"):
        copies.copy_for_agent(solo.home, file, str(project))
    (project / ".relayd-files").unlink()
    copy = Path(copies.copy_for_agent(solo.home, file, str(project)))
    copy.unlink()
    copy.symlink_to(victim)
    copies.copy_for_agent(solo.home, file, str(project))
    assert copy.read_bytes() == b"new" and copy.name.endswith("-AGENTS.md")
    assert list(victim.parent.iterdir()) == [victim] and victim.read_bytes() == b"text"
    copy_records.remove_copies(solo.home, file.file.sha256)
    assert not copy.exists()


def test_the_commands_attach_and_get(solo):
    blob, folder = write(solo.folder / "in/shot.png", BLOB), solo.folder
    hidden = write(folder / "in/.envrc", b"")
    with open(folder / "huge", "wb") as huge:
        huge.truncate(2**30 + 1)
    for to, path, code in [("bob", "huge", 2), ("bob", "in", 2), ("bob", "no", 2), ("x", blob, 3)]:
        solo.run("send", to, "x", "--as=alice", "--attach", blob, "--attach", path, code=code)
    assert not FileStore(solo.home.files).whole_files()

    sent = solo.json("send", "bob", "--as=alice", "--attach", blob, "--attach", hidden)["id"]
    (shown,) = solo.json("history")
    assert (shown["subject"], shown["body"]) == ("shot.png, .envrc", "")
    digest = hashlib.sha256(BLOB).hexdigest()
    wanted = {"name": "shot.png", "size": len(BLOB), "sha256": digest, "state": "here"}
    assert shown["attachments"][0] == wanted
    assert "Attached: shot.png (2.4 MiB, here)" in solo.run("inbox", "--as=bob").out
    for _ in range(2):
        paths = [Path(each["path"]) for each in solo.json("file", "get", sent[:8])]
        assert [(p.name, p.read_bytes()) for p in paths] == [("shot.png", BLOB), ("_.envrc", b"")]
    write(folder / "shot.png", b"mine")
    assert "exists" in solo.run("file", "get", sent, "shot.png", code=2).err
    solo.run("file", "get", sent, "-o", "one", code=2)
    solo.run("file", "get", sent, "other", code=3)
    solo.run("file", "get", sent, "shot.png", "-o", "shot.png")
    assert (folder / "shot.png").read_bytes() == BLOB

    stored = Path(solo.home.files, digest)
    stored.chmod(0o600)
    stored.write_bytes(b"rot")
    assert "damaged" in solo.run("file", "get", sent, "shot.png", "-o", "bad", code=1).err
    assert not (folder / "bad").exists() and states(solo)["shot.png"] == "gone"
    solo.run("file", "get", sent, "shot.png", "--timeout", "0.2", code=5)


@pytest.mark.long
def test_files_cross_a_hub_by_client_and_mcp(fleet):
    laptop, hub, server = fleet.line(laptop="alice", hub="carol", server="bob")
    address = free_address()
    laptop.run("up", "--http", address)
    laptop.run("key", "grant", laptop.json("key", "new", "bot.key")["key"], "--seat", "alice")
    url, key = f"http://{address}", SigningKey.load(laptop.folder / "bot.key")
    alice = Client(url=url, key=key).team("shop")
    shot = write(laptop.folder / "shot.png", BLOB)
    sent = alice.send("carol", "Look", attach=[shot, ("ü b.txt", b"hello")]).id
    assert b"".join(alice.files.iter_bytes(sent, "ü b.txt")) == b"hello"
    with pytest.raises(errors.BadInput, match="2 files"):
        alice.files.download(sent, to=laptop.folder / "out")
    assert httpx.post(f"{url}/v1/teams/shop/uploads?name=x", content=b"x").status_code == 401
    with Client(url=url, key=key) as signed:
        for query in ({"name": "x"}, {"name": "x", "sha256": "0" * 64}):
            how = {"params": query, "content": iter([b"swapped"])}
            with (
                pytest.raises(errors.BadInput, match=r"not cover|not match"),
                signed.stream("POST", "/teams/shop/uploads", **how),
            ):
                pass
    assert len(FileStore(laptop.home.files).whole_files()) == 2

    # A node that is no recipient fetches on demand, here with no daemon.
    eventually(lambda: set(states(hub).values()) == {"here"}, "the files to arrive")
    server.run("sync")
    assert states(server)["shot.png"] == "coming"
    assert server.run("file", "get", sent, "ü b.txt", "-o", "-").out == "hello"

    server.run("up")
    project = server.folder / "shop"
    subprocess.run(["git", "init", "-q", project], env=server.env, check=True)
    bob = McpPipe(server, "bob", cwd=project)
    path = bob.call("file_get", id=sent, name="shot.png").partition(" is at ")[2]
    assert Path(path).read_bytes() == BLOB and Path(path).is_relative_to(project.resolve())
    assert not subprocess.check_output(["git", "status", "-s"], cwd=project, env=server.env)
    arguments = {"to": "alice", "body": "x", "attach": [server.home.key]}
    refusal = bob.ask("tools/call", name="send", arguments=arguments)
    assert refusal["isError"] and "attach_from" in refusal["content"][0]["text"]

    # A room's members get a post's files, though it wakes none of them.
    room = alice.create_room("design")
    room.join()
    fleet.settle([laptop, hub, server])
    write(project / "plan.md", b"the plan")
    bob.call("room_post", room="design", body="Plan", attach=["plan.md"])
    eventually(lambda: states(laptop).get("plan.md") == "here", "the post's file")
    alice.files.download(room.history()[-1].id, to=laptop.folder / "out")
    assert (laptop.folder / "out").read_bytes() == b"the plan"

    alice.send_batch([Draft(to="bob", body="Log", attach=[str(write(laptop.folder / "log"))])])
    eventually(lambda: states(server).get("log") == "here", "the log")
    assert Path(re.search(r"is at (.+)", bob.call("inbox"))[1]).read_bytes() == b"text"
    assert "log (4 bytes, here)" in bob.call("file_list")
    assert [each.name for each in alice.files.list(limit=2)] == ["plan.md", "log"]
