"""A team of nodes in this process, each with one seat of its own name."""

from contextlib import ExitStack

from relayd.access import membership
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.seats.manage import add_seat
from relayd.tasks.leads import report_unmarked_moves
from relayd.tasks.notifications import announce_ready, release_tasks, report_lost_changes
from relayd.teams.directory import team_by_id
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events


def do_duties(node):
    duties = (release_tasks, report_lost_changes, announce_ready, report_unmarked_moves)
    while writes := [write for duty in duties for write in duty(node)]:
        for write in writes:
            write(node)


class Nodes(ExitStack):
    def __init__(self, fleet, *names):
        super().__init__()
        self.nodes = {name: self.enter_context(fleet.machine(name).open()) for name in names}
        founder = self.nodes[names[0]]
        self.team = membership.create_team(founder, "shop")[0].id
        for name in names[1:]:
            membership.admit(founder, self.team, self.nodes[name].me, name)
            membership.record_pending_team(self.nodes[name], self.team, "shop", founder.me)
        self.sync()
        for name, node in self.nodes.items():
            add_seat(team_by_id(node, self.team), name)
        self.sync()

    def actor(self, name, seat):
        seats = Seats(team_by_id(self.nodes[name], self.team))
        return Actor(seats, seats.get(seat, self.nodes[name].me))

    def __getitem__(self, name):
        return self.actor(name, name)

    def __iter__(self):
        return map(self.__getitem__, self.nodes)

    def carry(self, source, target):
        held = set(target.db.column("SELECT id FROM events"))
        rows = source.db.rows("SELECT id, raw FROM events ORDER BY pos")
        batch = [
            events.SignedEvent(each, raw, events.decode(raw))
            for each, raw in rows
            if each not in held
        ]
        return ingest(target, self.team, batch, OrphanBuffer()).stored

    def sync(self):
        """Until every node has everything, and has done what its daemon would."""
        everyone = list(self.nodes.values())
        while True:
            for node in everyone:
                do_duties(node)
            if not sum(self.carry(a, b) for a in everyone for b in everyone if a is not b):
                return
