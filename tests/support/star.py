"""A team of any size, made in its nodes' stores with no command and no daemon."""

from relayd.access import membership
from relayd.seats.manage import add_seat
from relayd.teams.directory import team_by_id
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.transport.dials import Dial, save_dial
from tests.support.processes import free_address


def build_team(fleet, size, names=None):
    """The team `shop` on these nodes, or on n0, n1 and so on, each with a seat of its own name."""
    names = names or [f"n{number}" for number in range(size)]
    first, *others = machines = [fleet.machine(name) for name in names]
    with first.open() as founder:
        team = membership.create_team(founder, "shop")[0].id
        add_seat(team_by_id(founder, team), first.name)
        for machine in others:
            with machine.open() as node:
                membership.admit(founder, team, node.me, node.name)
                membership.record_pending_team(node, team, "shop", founder.me)
        for machine in others:
            with machine.open() as node:
                _copy_events(founder, node, team)
                add_seat(team_by_id(node, team), machine.name)
                _copy_events(node, founder, team)
        for machine in others:
            with machine.open() as node:
                _copy_events(founder, node, team)
    return machines


def _copy_events(source, target, team):
    held = set(target.db.column("SELECT id FROM events"))
    rows = source.db.rows("SELECT id, raw FROM events ORDER BY pos")
    new = [events.SignedEvent(id, raw, events.decode(raw)) for id, raw in rows if id not in held]
    ingest(target, team, new, OrphanBuffer())


def dial(pairs):
    """Make the first of each pair dial the second, which must then listen at its `address`."""
    for dialler, listener in pairs:
        listener.address = listener.address or free_address()
        with dialler.open() as node, listener.open() as other:
            save_dial(node, Dial(other.me, at=listener.address))
