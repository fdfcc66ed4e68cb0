"""Who may erase what, and what a stub is trusted for, between nodes in one process."""

import random
from types import SimpleNamespace

import msgspec
import pytest

from relayd.access import membership
from relayd.mail import inbox, receipts
from relayd.mail.events import ImportOrigin, MessageSent
from relayd.mail.messages import history
from relayd.mail.tables import DeliveryState
from relayd.maintenance.log_check import log_faults
from relayd.seats.caller import Caller
from relayd.seats.manage import add_seat
from relayd.store import projections
from relayd.stubs.erasing import erase_event
from relayd.stubs.events import EventErased
from relayd.tasks import claims, tables, updates
from relayd.tasks.model import Handover
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, Refused
from relayd_auth.keys import SigningKey
from relayd_sync.replication import queries
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.storage.stubs import sign_stub
from tests.simulation.machines import Machine
from tests.simulation.world import view_of
from tests.support.mail import acting, send

pytestmark = pytest.mark.quick


class Shop:
    """The founder, `ann` and `bob` have seats of their names. `late` has received nothing."""

    def __init__(self):
        world = SimpleNamespace(time=1.8e9, random=random.Random(0), disks={})
        names = ("founder", "ann", "bob", "late")
        self.machines = {name: Machine(world, SigningKey.generate()) for name in names}
        self.founder, self.ann, self.bob, self.late = (m.node for m in self.machines.values())
        self.id = membership.create_team(self.founder, "shop")[0].id
        for name in names[1:]:
            node = self.machines[name].node
            membership.admit(self.founder, self.id, node.me, name)
            membership.record_pending_team(node, self.id, "shop", self.founder.me)
        self.sync()
        for name in names[:3]:
            add_seat(self.team(self.machines[name].node), name, [])
        self.sync()

    def team(self, node):
        return team_by_id(node, self.id)

    def take(self, node, *raws):
        return ingest(node, self.id, [events.check(self.id, raw) for raw in raws], OrphanBuffer())

    def fetch(self, node, source):
        want = [tip.id for tip in source.clock(self.id).tips]
        for batch in queries.backlog(source, self.id, want, []):
            outcome = self.take(node, *batch.events)
            assert not (outcome.refused or outcome.orphan)

    def sync(self):
        for node in (self.ann, self.bob) * 3:
            self.fetch(self.founder, node)
            self.fetch(node, self.founder)

    def say(self, body="the secret", **more):
        return bytes.fromhex(send(self.team(self.ann), "ann", "bob", body, **more).id)

    def bodies(self, node):
        return [each.body for each in history(self.team(node), 0)]

    def stub(self, eraser, event_id, appointment=None, **changes):
        entry = eraser.entry(self.id, event_id)
        remains = msgspec.structs.replace(projections.without_text(entry.event), **changes)
        return sign_stub(eraser, entry, msgspec.msgpack.encode(remains), appointment)

    def check_level(self):
        """A joiner, and a rebuild, have the same tables, and every log is sound."""
        self.sync()
        self.fetch(self.late, self.founder)
        projections.rebuild(self.ann)
        views = [view_of(machine, self.id) for machine in self.machines.values()]
        assert all(view == views[0] for view in views)
        for machine in self.machines.values():
            assert not list(log_faults(machine.node, lambda: None))


@pytest.fixture
def shop():
    return Shop()


def raw_of(node, event_id):
    return node.db.value("SELECT raw FROM events WHERE id = ?", event_id)


def test_an_erased_message_keeps_its_thread_and_receipts_and_never_returns(shop):
    secret, unread = shop.say(subject="secret", summary="secret"), shop.say()
    original = raw_of(shop.ann, secret)
    shop.sync()
    bob = acting(shop.team(shop.bob), "bob")
    receipts.mark(bob.seats, bob.seat, DeliveryState.read, [secret])
    send(bob.team, "bob", "ann", "an answer", reply_to=secret.hex())
    erasure = erase_event(shop.team(shop.ann), secret)
    assert erase_event(shop.team(shop.ann), secret) == erasure
    erase_event(shop.team(shop.ann), unread)
    shop.check_level()
    for node in (shop.bob, shop.late):
        assert not shop.take(node, original).stored
        assert not any(b"secret" in raw for raw in node.db.column("SELECT raw FROM events"))
        first, _, answer = history(shop.team(node), 0)
        assert (first.body, first.stale, answer.reply_to) == ("[erased]", "erased", first.id)
        assert [each.state for each in receipts.receipts(node, first.id)] == ["read"]
    assert not inbox.unread(bob.seats, bob.seat, 9)


def test_a_task_keeps_its_state_and_an_import_its_identity(shop):
    team = shop.team(shop.ann)
    ann = acting(team, "ann")
    updates.add(ann, updates.Edit(title="work"))
    task = shop.ann.db.value("SELECT id FROM tasks")
    claims.claim(ann, task.hex())
    updates.note(ann, task.hex(), "a secret")
    claims.hand_over(ann, task.hex(), Handover(state="secret", next_action="secret"))
    old = MessageSent("ann", (), "", "a secret", imported=ImportOrigin("agmsg", "1", 1000))
    imported = shop.ann.record(shop.id, old).id
    shop.sync()
    for step in shop.ann.db.column("SELECT id FROM task_steps WHERE depth > 1"):
        erase_event(team, step)
    erase_event(team, imported)
    with pytest.raises(BadInput, match="no text"):
        erase_event(team, task)
    shop.check_level()
    assert tables.load_task(shop.late, task).state == "handed_over"
    assert not any(b"secret" in each for each in shop.bob.db.column("SELECT step FROM task_steps"))
    assert shop.late.db.value("SELECT import_key FROM messages") == old.imported.key(
        "ann", old.body
    )


def test_an_admin_erases_older_mail_but_only_until_it_is_dismissed(shop):
    first, second, third = shop.say("first"), shop.say("second"), shop.say("third")
    shop.sync()
    with pytest.raises(Refused, match="written on ann"):
        erase_event(shop.team(shop.bob), first)
    membership.set_admin(shop.founder, Caller(), "bob", admin=True)
    shop.sync()
    erase_event(shop.team(shop.bob), first)
    shop.sync()
    membership.set_admin(shop.founder, Caller(), "bob", admin=False)
    erase_event(shop.team(shop.bob), second)  # it has not heard yet
    shop.sync()
    assert shop.bodies(shop.ann) == shop.bodies(shop.founder) == ["[erased]", "second", "third"]
    assert shop.bodies(shop.bob) == ["[erased]", "[erased]", "third"]
    shop.fetch(shop.late, shop.bob)  # whose stubs are all that it can offer
    for each in (second, third):
        erase_event(shop.team(shop.founder), each)
    shop.check_level()
    assert shop.bodies(shop.ann) == ["[erased]"] * 3


def test_a_stub_is_trusted_for_nothing_but_missing_text(shop):
    shop.fetch(shop.late, shop.founder)
    secret = shop.say()
    membership.set_admin(shop.founder, Caller(), "late", admin=True)
    shop.sync()
    founder, anothers = (
        shop.founder,
        shop.founder.db.value("SELECT raw FROM events WHERE kind = 'team.appoint'"),
    )
    appointment = founder.entry(shop.id, events.id_of(anothers))
    for forged in (
        shop.stub(shop.bob, secret),
        shop.stub(shop.bob, secret, anothers),
        shop.stub(founder, secret, body="words that ann never wrote"),
        sign_stub(founder, appointment, appointment.event.payload, None),
    ):
        assert "no right" in shop.take(shop.late, forged).refused
    with pytest.raises(events.ProtocolViolation, match="altered"):
        shop.take(shop.late, shop.stub(founder, secret)[:-64] + bytes(64))
    shop.bob.record(shop.id, EventErased(secret, shop.stub(shop.bob, secret)))
    founder.record(shop.id, EventErased(secret, shop.stub(founder, secret, sender="bob")))
    founder.record(shop.id, EventErased(secret, b"no stub"))
    shop.check_level()
    assert shop.bodies(shop.late) == ["the secret"]
