"""What people and agents do, through the real operations. A refusal is a valid outcome."""

from contextlib import suppress

from relayd.access import membership
from relayd.files import holders
from relayd.files.attachments import Attachment
from relayd.mail import inbox, receipts, sending, stale
from relayd.mail.events import ImportOrigin, MessageSent
from relayd.mail.tables import DeliveryState
from relayd.rooms import posts
from relayd.rooms.directory import open_room
from relayd.seats import manage
from relayd.seats.caller import Actor, Caller
from relayd.seats.directory import Seats
from relayd.seats.remove import remove_seat
from relayd.stubs.erasing import erase_event
from relayd.tasks import claims, updates
from relayd.tasks.model import Handover
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_sync.files.reference import FileRef

NAMES = ["ann", "bo", "cy", "di", "ed", "flo"]


def _team(world, machine):
    return team_by_id(machine.node, world.team)


def _actor(world, machine):
    seats = Seats(_team(world, machine))
    own = [seat for seat in seats.open if seat.node == machine.node.me]
    if not own:
        add_seat(world, machine)
        return None
    return Actor(seats, world.random.choice(own))


def _some_node(world):
    return world.random.choice(world.machines).node.me.hex()


def add_seat(world, machine):
    pick = world.random
    tags = pick.sample(["x", "y"], pick.randrange(2))
    manage.add_seat(_team(world, machine), pick.choice(NAMES), tags, takeover=pick.random() < 0.3)


def change_seat(world, machine):
    if actor := _actor(world, machine):
        if world.random.random() < 0.3:
            remove_seat(actor.team, actor.address)
        else:
            manage.retag(actor.team, actor.address, add=[world.random.choice("xy")])


def send(world, machine):
    if actor := _actor(world, machine):
        pick = world.random
        # A reply to a post goes into its room, which the history leaves out.
        known = machine.node.db.column(
            "SELECT id FROM messages JOIN events USING (pos) WHERE room_pos IS NULL"
        )
        draft = sending.Draft(
            to=pick.choice([pick.choice(actor.seats.open).name] * 4 + ["@all", "@x"]),
            body=f"message {pick.getrandbits(64)}",
            reply_to=pick.choice(known).hex() if known and pick.random() < 0.4 else None,
        )
        world.accepted[sending.send(actor, draft).id] = draft.body


def take_back(world, machine):
    known = machine.node.db.column("SELECT id FROM messages JOIN events USING (pos)")
    if known and (actor := _actor(world, machine)):
        old = world.random.choice(known).hex()
        if world.random.random() < 0.5:
            stale.retract(actor, old)
        else:
            draft = sending.Draft(to="@all", body=f"instead of {old}", replaces=old, expires="1d")
            world.accepted[sending.send(actor, draft).id] = draft.body


def send_file(world, machine):
    """The bytes stay behind, until `receive_file` brings them to some node."""
    if actor := _actor(world, machine):
        to, digest = world.random.choice(actor.seats.open), bytes([world.random.randrange(4)]) * 32
        files = (Attachment("a.log", FileRef(digest, 1, digest)),)
        body = f"file {world.random.getrandbits(64)}"
        sent = MessageSent(actor.seat.name, ((to.name, to.node),), "", body, attachments=files)
        world.accepted[machine.node.record(world.team, sent).id.hex()] = body
        machine.files.add(digest)


def receive_file(world, machine):
    if named := machine.node.db.column("SELECT sha256 FROM attachments"):
        machine.files.add(digest := world.random.choice(named))
        holders.arrived(machine.node, digest)


def erase(world, machine):
    query = "SELECT id FROM events WHERE kind IN ('mail.send', 'task.change')"
    for event_id in world.random.sample(known := machine.node.db.column(query), min(len(known), 2)):
        with suppress(BadInput, Refused):
            erase_event(_team(world, machine), event_id)
            world.erased.add(event_id)


def import_old_mail(world, machine):
    """Machines import copies of one short history, not knowing of each other."""
    if actor := _actor(world, machine):
        number, seat = world.random.randrange(3), actor.seat
        origin = ImportOrigin("agmsg", str(number), 1000 * number, read=(seat.name,) * (number % 2))
        sent = MessageSent("old", ((seat.name, seat.node),), "", f"old {number}", imported=origin)
        machine.node.record(world.team, sent)


def read(world, machine):
    if actor := _actor(world, machine):
        ids = [each.id for each in inbox.unread(actor.seats, actor.seat, 3)]
        state = world.random.choice(
            [DeliveryState.noticed, DeliveryState.read, DeliveryState.read, DeliveryState.acked]
        )
        receipts.mark(actor.seats, actor.seat, state, ids)


def admit(world, machine):
    newcomer = world.random.choice(world.machines)
    membership.admit(machine.node, world.team, newcomer.node.me, f"n{world.random.randrange(9)}")
    world.invite(machine, newcomer)


def remove_node(world, machine):
    removed = world.random.choice(world.machines)
    membership.remove_node(machine.node, Caller(team=world.team.hex()), removed.node.me.hex())
    if world.random.random() < 0.7:
        send(world, removed)  # before it has heard


def change_admin(world, machine):
    admin = world.random.random() < 0.7
    membership.set_admin(
        world.machines[0].node, Caller(team=world.team.hex()), _some_node(world), admin=admin
    )


def write_unknown_or_bad(world, machine):
    if machine.node.me in _team(world, machine).members:
        kind = world.random.choice(["later.kind", "mail.later", "mail.send", "team.admit"])
        with machine.node.transaction():
            machine.node.append(world.team, kind, world.random.randbytes(5))


def _depend_both_ways(world, actor, task, other):
    """Each other node is refused, unless it holds both tasks and has yet to hear of the first."""
    updates.change(actor, task, updates.Edit(after=[other]))
    for machine in world.machines:
        with suppress(BadInput, NotFound, Refused):
            if rival := _actor(world, machine):
                updates.change(rival, other, updates.Edit(after=[task]))
                return


def work_on_tasks(world, machine):
    if not (actor := _actor(world, machine)):
        return
    pick = world.random
    known = [each.hex() for each in machine.node.db.column("SELECT id FROM tasks")]
    if len(known) < 2 or pick.random() < 0.1:
        after = pick.sample(known, min(len(known), pick.random() < 0.3))
        updates.add(actor, updates.Edit(title="a task", after=after))
        return
    task, other = pick.sample(known, 2)
    handover = Handover(state="half done", next_action="the rest")
    moves = ["done", "release", "block", "unblock", "cancel", "reopen", "shelve", "ready"]
    pick.choice(
        [
            lambda: claims.claim_next(actor),
            lambda: claims.claim(actor, task),
            lambda: claims.move(actor, task, pick.choice(moves)),
            lambda: claims.hand_over(actor, task, handover),
            lambda: updates.change(actor, task, updates.Edit(title=f"{pick.random()}")),
            lambda: _depend_both_ways(world, actor, task, other),
            lambda: updates.change(actor, task, updates.Edit(not_after=[other])),
            lambda: updates.note(actor, task, "progress"),
        ]
    )()


def talk_in_room(world, machine):
    if actor := _actor(world, machine):
        pick, room = world.random, open_room(actor.team, "plans")
        if pick.random() < 0.5:
            posts.post(actor, room, f"what do you say, @{pick.choice(NAMES)}?")
        elif pick.random() < 0.7:
            posts.join(actor, room, pick.choice(["all", "mentions"]))
        else:
            posts.leave(actor, room)


WEIGHTS = {
    work_on_tasks: 45,
    talk_in_room: 8,
    send: 40,
    take_back: 10,
    erase: 12,
    send_file: 10,
    receive_file: 6,
    import_old_mail: 4,
    read: 16,
    add_seat: 10,
    change_seat: 4,
    admit: 8,
    change_admin: 4,
    remove_node: 2,
    write_unknown_or_bad: 2,
}
