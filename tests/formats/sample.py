"""A small store with every kind of event. Run once for each new store version:

python -m tests.formats.sample
"""

import gzip
import tempfile
from pathlib import Path

import msgspec

from relayd.access import grants, membership
from relayd.access.node_names import NodeRename, rename_node
from relayd.activity.periods import AgentPeriod
from relayd.attention.dismissals import ItemDismissed
from relayd.common.home import Home
from relayd.control import audit
from relayd.export.records import of_team
from relayd.files.attachments import Attachment, format1_note
from relayd.files.holders import FilesHeld
from relayd.mail import inbox, receipts, sending, stale
from relayd.mail.events import ExpiryReported, ImportOrigin, MessageSent
from relayd.rooms import directory, posts
from relayd.scrubbing.feature import ScrubDone
from relayd.seats.caller import Caller, identify
from relayd.seats.manage import add_seat
from relayd.seats.rename import rename_seat
from relayd.store.node import STORE_VERSION, Node
from relayd.stubs.erasing import erase_event
from relayd.tasks import claims, updates
from relayd.tasks.claims_seen import ClaimsSeen
from relayd.tasks.model import Handover
from relayd.tasks.work_events import Bundle, BundleAnswered, BundleRequested, WorkRecorded
from relayd.teams.directory import find_team
from relayd.teams.events import NodeLeft, NodeReturned
from relayd_auth.keys import SigningKey
from relayd_sync.files.reference import FileRef
from relayd_sync.transport.dials import Dial, save_dial, saved_dials

HERE = Path(__file__).parent
KEY = SigningKey(bytes(range(32)))


def contents(node):
    """All that a user can see of it."""
    records = list(of_team(find_team(node, "shop")))
    mail = [each["id"] for each in records if each["type"] == "message"]
    seen = {
        "records": records,
        "receipts": [receipts.receipts(node, each) for each in mail],
        "rooms": [directory.describe(node, room) for room in directory.rooms_of(node)],
        "audit": audit.find(node, audit.AuditFilter()),
        "grants": grants.all_grants(node),
        "dials": saved_dials(node),
    }
    return msgspec.json.decode(msgspec.json.encode(seen))


def fill(node):
    team, _ = membership.create_team(node, "shop")
    for number, name in enumerate(("server", "retired"), 1):
        membership.admit(node, team.id, SigningKey(bytes([number]) * 32).public, name)
    for is_admin in (True, False):
        membership.set_admin(node, Caller(team=team.name), "server", admin=is_admin)
    membership.remove_node(node, Caller(team=team.name), "retired")
    node.record(team.id, NodeLeft())
    node.record(team.id, NodeReturned(node.me))
    team = find_team(node, "shop")
    save_dial(node, Dial(team.find_node("server"), at="127.0.0.1:7422"))
    add_seat(team, "alice", ["backend"])
    add_seat(team, "bob")
    for name in ("builder", "bob"):
        rename_seat(team, "bob", name, Caller())
    for name in ("moved", node.name):
        rename_node(node, Caller(), NodeRename(name))
    grants.grant(node, Caller(team=team.name), SigningKey(bytes(32)).public.hex(), "bob")
    alice, bob = (identify(node, Caller(seat=name)) for name in ("alice", "bob"))

    first = sending.send(alice, sending.Draft(to="bob", body="héllo\n", summary="hi", key="k")).id
    inbox.acknowledge(bob, [first])
    old = sending.send(bob, sending.Draft(to="@backend", body="old", reply_to=first)).id
    new = sending.send(bob, sending.Draft(to="alice", body="new", replaces=old, expires="1h")).id
    stale.retract(bob, new)
    node.record(team.id, ExpiryReported((bytes.fromhex(new),), node.me))
    origin = ImportOrigin("agmsg", "1", 1_700_000_000_000, read=("bob",))
    node.record(
        team.id, MessageSent("lead", (("bob", node.me),), "early", "early", imported=origin)
    )

    room = directory.open_room(team, "plans")
    posts.post(alice, room, "what do you say, @bob?")
    directory.pin(alice.seats, room, alice.seat, pinned=True)
    task = updates.add(alice, updates.Edit(title="Ship it", scope=["src"])).id
    updates.add(alice, updates.Edit(title="Announce it", after=[task], tag="backend"))
    claims.claim(bob, task)
    node.record(team.id, ClaimsSeen((node.db.value("SELECT max(claim) FROM tasks"),)))
    claims.hand_over(bob, task, Handover(state="half done", next_action="test it"))
    ids = {"task": bytes.fromhex(task), "claim": bytes.fromhex(task), "commit": "c" * 40}
    made = WorkRecorded(**ids, number=0, occasion="base", by="bob", bundle=Bundle(None, ()))
    wanted = BundleRequested(node.record(team.id, made).id, ("a" * 40,), ("c" * 40,))
    node.record(team.id, BundleAnswered(node.record(team.id, wanted).id, refusal="It was moved."))
    node.record(team.id, AgentPeriod(seat="bob", generation=1, state="running", since_ms=1))
    files = (Attachment("run.log", FileRef(b"a" * 32, 5, b"b" * 32)),)
    body, to = "see" + format1_note(files), (("sam", team.find_node("server")),)
    sent = node.record(team.id, MessageSent("bob", to, "see", body, attachments=files))
    node.record(team.id, FilesHeld(((sent.id, 0),)))
    updates.record_change(bob, ids["task"], note=body, attachments=files)
    secret = sending.send(alice, sending.Draft(to="bob", body="a key")).id
    erase_event(team, bytes.fromhex(secret))
    node.record(team.id, ScrubDone((bytes.fromhex(old),), ("00001.relayd",)))
    node.record(team.id, ItemDismissed("0" * 12, "ada", 1))
    asked = {"op": "peek", "team": "shop", "sender": "bob@laptop", "target": "alice"}
    audit.record(
        node, audit.AuditEntry(request="0" * 12, key=node.me.hex(), outcome="shown", **asked)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = Home(folder)
        Node.open(home, "laptop").close()
        KEY.save(home.key)
        node = Node.open(home)
        fill(node)
        seen = msgspec.json.format(msgspec.json.encode(contents(node)), indent=1)
        node.close()
        stem = HERE / f"store-{STORE_VERSION}"
        stem.with_suffix(".json").write_bytes(seen + b"\n")
        stem.with_suffix(".db.gz").write_bytes(gzip.compress(Path(home.store).read_bytes()))
