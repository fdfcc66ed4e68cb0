"""One run: chaos, then healing, then the checks."""

import itertools
import random
from collections import Counter
from contextlib import suppress
from unittest import mock

from relayd.access import membership
from relayd.files import holders
from relayd.mail.messages import history
from relayd.seats.caller import Caller
from relayd.seats.directory import Seats
from relayd.store import projections
from relayd.store.payloads import ERASED
from relayd.tasks.dependencies import closes_cycle
from relayd.tasks.history import TaskHistory
from relayd.tasks.model import HELD
from relayd.tasks.views import list_tasks
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_auth.keys import SigningKey
from relayd_sync.replication import frames, queries
from tests.simulation import workload
from tests.simulation.erasures import check_erasures, finish_erasures
from tests.simulation.machines import Crash, End, Machine

STEPS = 130
YEAR = 365 * 86400


def run(seed):
    """Raise AssertionError if a promise is broken; return what the run met."""
    disks = {}
    with (
        mock.patch.object(queries, "PAGE_EVENTS", 7),  # so that a fetch can be interrupted
        mock.patch.object(holders, "FileStore", disks.get),
    ):
        world = World(seed, disks)
        for _ in range(STEPS):
            world.do_something()
        world.heal_and_check()
        return world.met


class World:
    def __init__(self, seed, disks):
        self.disks = disks
        self.random = pick = random.Random(seed)
        self.time = 1.8e9
        self.met = Counter()
        self.accepted = {}
        self.destroyed = set()  # their only copy was overwritten by a restore
        self.erased = set()
        self.backups = {}
        self.old_batches = []
        self.numbers = itertools.count()
        count = pick.randint(2, 8)
        self.machines = [Machine(self, SigningKey(pick.randbytes(32))) for _ in range(count)]
        founder = self.machines[0]
        self.team = membership.create_team(founder.node, "team")[0].id
        self.topology = []
        for index, machine in enumerate(self.machines[1:], 1):
            if index == 1 or pick.random() < 0.75:
                membership.admit(founder.node, self.team, machine.node.me, f"n{index}")
                self.invite(founder, machine)
                if pick.random() < 0.4:
                    membership.set_admin(founder.node, Caller(), f"n{index}", admin=True)
        self.run_until_quiet()
        # Most runs keep none of the links that they were invited over.
        if pick.random() < 0.8:
            self.cut_all()
            self.topology = []
            for index, machine in enumerate(self.machines[1:], 1):
                if self.is_member(machine):
                    earlier = [m for m in self.machines[:index] if self.is_member(m)]
                    self.topology.append((machine, pick.choice(earlier)))
        self.topology += [
            tuple(pick.sample(self.machines, 2)) for _ in range(pick.randrange(count))
        ]
        self.connect_all()

    def is_member(self, machine):
        return machine.node.me in team_by_id(self.machines[0].node, self.team).members

    def invite(self, inviter, newcomer):
        if inviter.node.me != newcomer.node.me:
            membership.record_pending_team(newcomer.node, self.team, "team", inviter.node.me)
            self.topology.append((inviter, newcomer))
            self.connect(inviter, newcomer)

    def connect(self, first, second):
        if not any(end.other.machine is second for end in first.ends.values()):
            End.link(next(self.numbers), first, second)

    def connect_all(self):
        for pair in self.topology:
            self.connect(*pair)

    def cut_all(self):
        for machine in self.machines:
            machine.restart()

    def do_something(self):
        pick = self.random
        self.time += pick.choice([0, 0.001, 0.3])
        machine = pick.choice(self.machines)
        kind = pick.choices([self.work, self.exchange, self.fault], [38, 50, 12])[0]
        try:
            kind(machine)
        except Crash:
            self.met["crashes inside a transaction"] += 1
            self.cut_and_restart_crashed()

    def cut_and_restart_crashed(self):
        for machine in self.machines:
            if (machine.node.steps_to_crash or 0) < 0:
                machine.restart()

    def work(self, machine):
        (operation,) = self.random.choices(*zip(*workload.WEIGHTS.items(), strict=True))
        with suppress(BadInput, NotFound, Refused):
            operation(self, machine)

    def exchange(self, machine):
        """Some of the steps that a machine and its neighbours could take next."""
        pick = self.random
        for end in list(machine.ends.values()):
            for side in (end.other, end):
                if pick.random() < 0.7:
                    side.machine.step()
                if pick.random() < 0.8:
                    side.feed()
                while side.other.arriving and pick.random() < 0.9:
                    side.other.receive()
                while side.fetches and pick.random() < 0.8:
                    if batch := side.continue_fetch():
                        self.old_batches.append((side.other.machine, batch))

    def fault(self, machine):
        pick = self.random
        what = pick.choice(
            [
                "cut",
                "mend",
                "mend",
                "mend",
                "crash",
                "clock",
                "backup",
                "restore",
                "clone",
                "jumble",
            ]
        )
        end = pick.choice([*machine.ends.values()]) if machine.ends else None
        if what == "cut" and end:
            end.cut()
        elif what == "mend":
            for pair in self.topology:
                if pick.random() < 0.7:
                    self.connect(*pair)
        elif what == "crash" and pick.random() < 0.4:
            machine.restart()
        elif what == "crash":
            machine.node.steps_to_crash = pick.randrange(4)
        elif what == "clock":
            machine.skew = pick.uniform(-60, 60) * YEAR
        elif what == "backup":
            self.backups = {each: each.image() for each in self.machines}
        elif what == "restore" and machine in self.backups:
            machine.load(self.backups[machine])
            self.destroyed |= self.accepted.keys() - self.held_by(self.machines)
        elif what == "clone" and len(self.machines) < 8:
            twin = Machine(self, machine.node.key, machine.image())
            self.topology += [
                (twin, b if a is machine else a) for a, b in self.topology if machine in (a, b)
            ]
            self.machines.append(twin)
        elif what == "jumble" and end:
            self.jumble(end)
        else:
            return
        self.met[what] += 1

    def jumble(self, end):
        """Repeat, reorder and lose batches. Announcements keep their order, as on any one link."""
        pick, sender = self.random, end.other.machine
        repeats = [batch for source, batch in self.old_batches if source is sender][-3:]
        batches = [f for f in end.arriving if isinstance(f, frames.EventBatch)] * 2 + repeats
        kept = [f for f in end.arriving if not isinstance(f, frames.EventBatch)]
        for batch in batches:
            if pick.random() < 0.7:
                shuffled = frames.EventBatch(
                    batch.team, pick.sample(batch.events, len(batch.events))
                )
                kept.insert(pick.randint(0, len(kept)), shuffled)
        end.arriving.clear()
        end.arriving += kept

    def run_until_quiet(self):
        quiet = 0
        for _ in range(400):
            busy = False
            for machine in self.machines:
                for end in machine.ends.values():
                    busy |= bool(end.arriving or end.fetches)
                    while end.arriving:
                        end.receive()
                    while end.fetches:
                        end.continue_fetch()
                machine.step()
                for end in machine.ends.values():
                    busy |= end.feed() or bool(end.fetches)
            waiting = any(machine.core.waiting for machine in self.machines)
            self.time += 0.4 if busy else 1.1
            quiet = 0 if busy else quiet + 1
            if quiet > (3 if waiting else 0):
                return
        raise AssertionError("the nodes never fell quiet")

    def held_by(self, machines):
        query = "SELECT id FROM events WHERE kind = 'mail.send'"
        return {each.hex() for machine in machines for each in machine.node.db.column(query)}

    def heal_and_check(self):
        for machine in self.machines:
            machine.node.steps_to_crash = None
        assert self.accepted.keys() - self.destroyed <= self.held_by(self.machines), "mail was lost"
        before = {machine: self.held_by([machine]) for machine in self.machines}
        self.connect_all()
        self.run_until_quiet()
        members = self.link_stranded_members()
        finish_erasures(self, members)
        check_routes(self.machines, self.team)
        erased = check_erasures(self, members)
        expected = {
            each: self.accepted[each]
            for m in members
            for each in before[m]
            if each in self.accepted and each not in erased
        }
        views = [view_of(machine, self.team) for machine in members]
        for view in views:
            assert view == views[0], (
                f"nodes differ in {[k for k in view if view[k] != views[0][k]]}"
            )
        imported = [body for _, body in views[0]["history"] if body.startswith("old ")]
        assert len(imported) == len(set(imported)), "imported mail was doubled"
        shown = [(each, body) for each, body in views[0]["history"] if body not in imported]
        assert len(shown) == len(dict(shown)), "mail was doubled"
        # relayd itself writes to a task's lead, so the workload has no record of that mail.
        sent = {each: body for each, body in shown if not body.startswith("The task ")}
        for each in erased & self.accepted.keys():
            assert sent.get(each) == ERASED, "an erased message has no place in the history"
        sent = {each: body for each, body in sent.items() if each not in erased}
        assert expected.items() <= sent.items() <= self.accepted.items(), "mail is missing"
        check_tasks(members[0].node, self.team)
        witness = self.random.choice(members)
        projections.rebuild(witness.node)
        assert view_of(witness, self.team) == views[0], "a rebuild differs"
        self.note_what_was_met(witness.node)

    def link_stranded_members(self):
        """A member whose only way in was removed, or never heard of it, dials the founder."""
        founder = self.machines[0]
        for _ in self.machines:
            members = [machine for machine in self.machines if self.is_member(machine)]
            joined = [founder]
            for machine in joined:
                for end in machine.ends.values():
                    other = end.other.machine
                    mutual = machine.core.shares(other.node.me, self.team) and other.core.shares(
                        machine.node.me, self.team
                    )
                    if mutual and other in members and other not in joined:
                        joined.append(other)
            if len(joined) == len(members):
                break
            for machine in members:
                if machine not in joined:
                    self.met["members that had to be linked anew"] += 1
                    self.invite(founder, machine)
                    self.connect(founder, machine)
            self.run_until_quiet()
        return members

    def note_what_was_met(self, node):
        for what, query in {
            "messages": "SELECT count(*) FROM messages",
            "forks": "SELECT count(*) FROM branches WHERE parent IS NOT NULL",
            "removals": "SELECT count(*) FROM events WHERE kind = 'team.remove'",
            "messages after removal": "SELECT count(*) FROM messages WHERE after_removal",
            "broken cycles": "SELECT count(*) FROM task_edges WHERE NOT counts",
            "imports that crossed": "SELECT count(*) FROM messages WHERE is_copy",
            "files that never came": "SELECT count(*) FROM attachment_targets",
            "files that came": "SELECT count(*) FROM file_holders",
            "takeovers": "SELECT count(*) FROM mailboxes WHERE moved_to IS NOT NULL",
        }.items():
            self.met[what] += node.db.value(query)
        tasks = node.db.column("SELECT id FROM tasks")
        lost = [loss.what for task in tasks for loss in TaskHistory(node, task).losses()]
        self.met["lost claims"] += lost.count("claim")
        self.met["lost edits"] += sum(what.startswith("edit") for what in lost)


def check_routes(machines, team):
    """What each neighbour has pieced together equals what a whole announcement would say."""
    for machine in machines:
        for link, end in machine.ends.items():
            if heard := end.other.machine.core.heard(link, team):
                routes = machine.core.routes[team]
                assert heard.wants == {node for node, r in routes.items() if r.link == link}
                assert heard.hops == {node: r.hops for node, r in routes.items() if r.link != link}


def check_tasks(node, team):
    query = "SELECT task, after FROM task_edges WHERE team = ? AND counts"
    for task, after in node.db.rows(query, team):
        assert not closes_cycle(node, task, after), "a cycle stands"
    seats = Seats(team_by_id(node, team))
    for task in list_tasks(seats, HELD):
        assert task.owner or task.waiting_on, "a task is held by nobody"


def view_of(machine, team):
    """The log's ids, the history and every derived table, with local positions turned into ids."""
    db = machine.node.db
    ids = dict(db.rows("SELECT pos, id FROM events"))
    view = {
        "log": set(ids.values()),
        "history": [(m.id, m.body) for m in history(team_by_id(machine.node, team), 0)],
    }
    for table in projections.derived_tables():
        columns = db.column("SELECT name FROM pragma_table_info(?)", table)
        if table == "withdrawals":  # of two at once, each node notes the one that came first
            columns.remove("pos")
        view[table] = Counter(
            tuple(ids.get(v) if c.endswith("pos") else v for c, v in zip(columns, row, strict=True))
            for row in db.rows(f"SELECT {', '.join(columns)} FROM {table}")
        )
    return view
