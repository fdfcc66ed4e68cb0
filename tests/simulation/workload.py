"""What people and agents do, through the real operations. A refusal is a valid outcome."""

from relayd.mail import inbox, receipts, sending
from relayd.mail.events import State
from relayd.seats import manage
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.teams import membership
from relayd.teams.directory import team_by_id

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
            manage.remove_seat(actor.team, actor.address)
        else:
            manage.retag(actor.team, actor.address, add=[world.random.choice("xy")])


def send(world, machine):
    if actor := _actor(world, machine):
        pick = world.random
        known = machine.node.db.column("SELECT id FROM messages JOIN events USING (pos)")
        draft = sending.Draft(
            to=pick.choice([pick.choice(actor.seats.open).name] * 4 + ["@all", "@x"]),
            body=f"message {pick.getrandbits(64)}",
            reply_to=pick.choice(known).hex() if known and pick.random() < 0.4 else None,
        )
        world.accepted[sending.send(actor, draft).id] = draft.body


def read(world, machine):
    if actor := _actor(world, machine):
        ids = [each.id for each in inbox.unread(actor.seats, actor.seat, 3)]
        state = world.random.choice([State.noticed, State.read, State.read, State.acked])
        receipts.mark(actor.seats, actor.seat, state, ids)


def admit(world, machine):
    newcomer = world.random.choice(world.machines)
    membership.admit(machine.node, world.team, newcomer.node.me, f"n{world.random.randrange(9)}")
    world.invite(machine, newcomer)


def remove_node(world, machine):
    membership.remove_node(machine.node, world.team, _some_node(world))


def change_admin(world, machine):
    admin = world.random.random() < 0.7
    membership.set_admin(world.machines[0].node, world.team, _some_node(world), admin=admin)


def write_unknown_or_bad(world, machine):
    if machine.node.me in _team(world, machine).members:
        kind = world.random.choice(["later.kind", "mail.later", "mail.send", "team.admit"])
        with machine.node.transaction():
            machine.node.append(world.team, kind, world.random.randbytes(5))


WEIGHTS = {
    send: 40,
    read: 16,
    add_seat: 10,
    change_seat: 4,
    admit: 8,
    change_admin: 4,
    remove_node: 2,
    write_unknown_or_bad: 2,
}
