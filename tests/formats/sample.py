"""A small store with every kind of event. Run once for each new store version:

python -m tests.formats.sample
"""

import gzip
import tempfile
from pathlib import Path

import msgspec

from relayd import grants
from relayd.control import audit
from relayd.export.records import of_team
from relayd.home import Home
from relayd.mail import inbox, receipts, sending, stale
from relayd.mail.events import Origin, Sent
from relayd.node import STORE_VERSION, Node
from relayd.rooms import directory, talking
from relayd.seats.caller import Caller, identify
from relayd.seats.manage import add_seat
from relayd.tasks import claims, editing
from relayd.tasks.events import Seen
from relayd.tasks.model import Handover
from relayd.teams import membership
from relayd.teams.directory import find_team
from relayd_auth.keys import SigningKey
from relayd_sync.dials import Dial, save_dial, saved_dials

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
        "audit": audit.find(node, audit.Filter()),
        "grants": grants.all_grants(node),
        "dials": saved_dials(node),
    }
    return msgspec.json.decode(msgspec.json.encode(seen))


def fill(node):
    team, _ = membership.create_team(node, "shop")
    for number, name in enumerate(("server", "retired"), 1):
        membership.admit(node, team.id, SigningKey(bytes([number]) * 32).public, name)
    for is_admin in (True, False):
        membership.set_admin(node, team.id, "server", admin=is_admin)
    membership.remove_node(node, team.id, "retired")
    team = find_team(node, "shop")
    save_dial(node, Dial(team.find_node("server"), at="127.0.0.1:7422"))
    add_seat(team, "alice", ["backend"])
    add_seat(team, "bob")
    grants.grant(team, SigningKey(bytes(32)).public, "bob")
    alice, bob = (identify(node, Caller(seat=name)) for name in ("alice", "bob"))

    first = sending.send(alice, sending.Draft(to="bob", body="héllo\n", summary="hi", key="k")).id
    inbox.acknowledge(bob, [first])
    old = sending.send(bob, sending.Draft(to="@backend", body="old", reply_to=first)).id
    new = sending.send(bob, sending.Draft(to="alice", body="new", replaces=old, expires="1h")).id
    stale.retract(bob, new)
    origin = Origin("agmsg", "1", 1_700_000_000_000, read=("bob",))
    node.record(team.id, Sent("lead", (("bob", node.me),), "early", "early", imported=origin))

    room = directory.open_room(team, "plans")
    talking.post(alice, room, "what do you say, @bob?")
    directory.pin(alice.seats, room, alice.seat, pinned=True)
    task = editing.add(alice, editing.Edit(title="Ship it", scope=["src"])).id
    editing.add(alice, editing.Edit(title="Announce it", after=[task], tag="backend"))
    claims.claim(bob, task)
    node.record(team.id, Seen((node.db.value("SELECT max(claim) FROM tasks"),)))
    claims.hand_over(bob, task, Handover(state="half done", next_action="test it"))
    asked = {"op": "peek", "team": "shop", "sender": "bob@laptop", "target": "alice"}
    audit.record(node, audit.Entry(request="0" * 12, key=node.me.hex(), outcome="shown", **asked))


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
