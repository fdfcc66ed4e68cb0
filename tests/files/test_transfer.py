"""Files on real links: through nodes between, after breaks, and past damaged copies."""

import asyncio
import hashlib
import os
import random
from pathlib import Path

import msgspec
import pytest

from relayd.files.attachments import attachments_of
from relayd.teams.directory import find_team
from relayd_auth.errors import NotFound
from relayd_sync.files import protocol
from relayd_sync.files.download import RangeSizer
from relayd_sync.files.partial import DamagedCopy, FalseReference, PartialFile
from relayd_sync.files.reference import CHUNK_BYTES
from relayd_sync.files.report import read_file_delays
from relayd_sync.files.store import FileStore
from relayd_sync.transport.dials import Dial, save_dial
from tests.support.mock_peer import MockPeer
from tests.support.patched import restart_patched
from tests.support.processes import eventually

# It sends zeros for one chunk, though its own copy is good.
FORGE = """
from relayd_sync.files import server
read = server._read
server._read = lambda path, at, n: bytes(n) if at >= 2 * 2**20 else read(path, at, n)
"""
# It records what it sends, and falls silent in the third chunk while the file `hold` exists.
STALL = """
import os, time
from relayd_sync.files import server
read = server._read
def slow(path, at, n):
    while at >= 2 * 2**20 and os.path.exists("hold"):
        time.sleep(0.05)
    with open("offsets", "a") as log:
        print(at, file=log)
    return read(path, at, n)
server._read = slow
"""


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def attach(machine, sender, to, *contents):
    paths = [machine.folder / f"file-{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return machine.send(sender, to, "see these", *(f"--attach={path}" for path in paths))


def stored(machine, content):
    return Path(FileStore(machine.home.files).path(hashlib.sha256(content).digest()))


def holds(machine, content):
    return stored(machine, content).exists() and stored(machine, content).read_bytes() == content


def delay(machine, content):
    found = read_file_delays(machine.home.file_report).get(hashlib.sha256(content).digest())
    return found.text if found else ""


@pytest.mark.quick
@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 5])
def test_a_reference_does_not_depend_on_how_the_bytes_were_cut(tmp_path, size):
    store, content = FileStore(str(tmp_path)), noise(size)
    ref = store.add(content[at : at + 70_001] for at in range(0, size, 70_001))
    assert ref == store.add([content])
    assert (ref.size, ref.sha256) == (size, hashlib.sha256(content).digest())
    hashes = store.chunk_hashes(ref)
    (tmp_path / "hashes" / ref.sha256.hex()).write_bytes(b"torn")
    assert store.chunk_hashes(ref) == hashes and len(hashes) == 32 * ref.chunk_count
    store.remove(ref.sha256)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.quick
def test_only_checked_bytes_are_kept(tmp_path):
    theirs, ours = FileStore(str(tmp_path / "theirs")), FileStore(str(tmp_path / "ours"))
    chunks = [noise(CHUNK_BYTES, 1), noise(CHUNK_BYTES, 2), b"end"]
    ref = theirs.add(chunks)
    hashes = theirs.chunk_hashes(ref)
    with pytest.raises(DamagedCopy):
        PartialFile(ours, ref, bytes(len(hashes)))

    def receive(ref, offered):
        part = PartialFile(ours, ref, hashes)
        try:
            part.resume()
            for chunk in offered:
                part.append(memoryview(chunk))
            part.finish()
        finally:
            part.close()

    with pytest.raises(DamagedCopy):
        receive(ref, [chunks[0], chunks[0]])
    assert ours.held_bytes(ref) == CHUNK_BYTES
    with pytest.raises(FalseReference):
        receive(msgspec.structs.replace(ref, sha256=bytes(32)), chunks)
    with open(ours.partial_path(ref), "ab") as file:
        file.write(b"torn by a crash")
    receive(ref, chunks[1:])
    assert list(ours.whole_files()) == [ref.sha256] and ours.is_intact(ref.sha256)
    assert not ours.partial_files()


@pytest.mark.quick
@pytest.mark.parametrize(("rate", "round_trip_s"), [(2e5, 0.1), (2.5e6, 0.01)])
def test_a_range_keeps_the_link_busy_but_not_for_long(rate, round_trip_s):
    sizer = RangeSizer()
    for _ in range(30):
        sizer.measured(sizer.length, round_trip_s, round_trip_s + sizer.length / rate)
    assert 2 * round_trip_s < sizer.length / rate < max(0.04, 4 * round_trip_s)
    for _ in range(10):
        sizer.measured(sizer.length, 0.002, 0.002 + sizer.length / 2e8)
    assert sizer.length == protocol.MAX_RANGE_BYTES


def test_a_file_crosses_a_line_whose_ends_never_meet(fleet):
    a, b, c, d = fleet.line(a="alice", b="bob", c="carol", d="dave")
    for machine in (c, d):
        machine.run("down")
    contents = [noise(5 * CHUNK_BYTES + 1), b"", *(noise(100, seed) for seed in range(20))]
    sent = attach(a, "alice", "carol", *contents)
    eventually(lambda: all(holds(b, each) for each in contents), "the node between")
    a.run("down")
    c.run("sync", "--timeout", "20")  # with no daemon
    assert all(holds(c, each) for each in contents)
    assert b.receipts(sent) == {"carol": "replicated"}

    # Another member gets it only by asking, here through a node that has lost its copy.
    FileStore(c.home.files).remove(hashlib.sha256(contents[0]).digest())
    for machine in (c, d):
        machine.run("up")
    fleet.settle([b, c, d])
    assert not FileStore(d.home.files).whole_files()
    d.run("file", "get", sent, "file-0", "-o", "copy", "--timeout", "30")
    assert (d.folder / "copy").read_bytes() == contents[0]

    # `sync` stays until the neighbour has taken what is sent.
    d.run("down")
    attach(d, "dave", "carol", later := noise(3 * CHUNK_BYTES, 99))
    d.run("sync")
    assert holds(c, later)


def test_a_download_resumes_and_bad_copies_are_passed_over(fleet):
    a, b, c = fleet.line(a="alice", b="bob", c="carol")
    c.run("down")
    (a.folder / "hold").touch()
    restart_patched(a, STALL)
    content = noise(6 * CHUNK_BYTES)
    sent = attach(a, "alice", "bob,carol", content)
    store = FileStore(b.home.files)
    eventually(
        lambda: [x.st_size for x in store.partial_files().values()] >= [2 * CHUNK_BYTES], "a part"
    )
    attach(a, "alice", "bob", b"small")
    eventually(lambda: holds(b, b"small"), "a small file to overtake it")
    b.kill_daemon()
    (a.folder / "offsets").unlink()
    (a.folder / "hold").unlink()
    b.run("up")
    eventually(lambda: holds(b, content), "the rest")
    assert min(map(int, (a.folder / "offsets").read_text().split())) >= 2 * CHUNK_BYTES

    restart_patched(b, FORGE)
    c.run("up")
    eventually(lambda: "damaged" in delay(c, content), "the forgery to be refused")
    assert not stored(c, content).exists()
    assert a.receipts(sent)["carol"] != "replicated"
    with c.open() as node, a.open() as other:
        save_dial(node, Dial(other.me, at=a.address))
    eventually(lambda: holds(c, content), "a good copy from elsewhere")


def test_a_hub_mends_its_damaged_copy_and_serves_only_the_team(fleet):
    a, hub, c = fleet.line(a="alice", hub="bob", c="carol")
    c.run("down")
    attach(a, "alice", "carol", content := noise(2 * CHUNK_BYTES))
    eventually(lambda: holds(hub, content), "the hub's copy")
    os.chmod(stored(hub, content), 0o600)
    stored(hub, content).write_bytes(content[:-1])
    c.run("up")
    eventually(lambda: holds(c, content) and holds(hub, content), "a good copy")

    with hub.open() as node:
        shop = find_team(node, "shop").id
        (attachment,) = attachments_of(node, node.db.value("SELECT pos FROM attachments"))
    hub.run("team", "create", "other")

    async def ask_as_member_of_another_team():
        peer = await (await MockPeer(hub, "guest").connect()).join("other")
        for team in (shop, peer.team):
            question = protocol.FileQuestions([protocol.FileQuestion(team, attachment.file, 3)])
            assert msgspec.msgpack.decode(await peer.client.ask(protocol.ASK, question)) == [{}]
            for route in (protocol.HASHES, protocol.READ):
                with pytest.raises(NotFound):
                    await peer.client.ask(route, protocol.FileRange(team, attachment.file, 0, 9))
        peer.connection.close()

    asyncio.run(ask_as_member_of_another_team())
