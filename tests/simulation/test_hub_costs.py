"""What a message and a returning node cost in a star, in bytes and in lines of code that run."""

import itertools
import random
import sys
from collections import Counter
from contextlib import contextmanager
from functools import cache
from unittest import mock

import pytest

from relayd.access import membership
from relayd.files import holders
from relayd.mail import sending
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.seats.manage import add_seat
from relayd.teams.directory import team_by_id
from relayd_auth.keys import SigningKey
from relayd_sync.replication import frames, queries
from tests.simulation.machines import End, Machine

SMALL, LARGE = 6, 18
CORE = ("core.py", "announcements.py", "frames.py")


class Star:
    """Each node has a seat, and has written since any other last did."""

    def __init__(self, size):
        self.random, self.time = random.Random(size), 1.8e9
        self.disks, self.met, self.lines = {}, Counter(), Counter()
        self.numbers = itertools.count(0, 5)  # None of these links is an old one.
        self.machines = [Machine(self, SigningKey.generate()) for _ in range(size)]
        self.hub, *self.spokes = self.machines
        self.team = membership.create_team(self.hub.node, "team")[0].id
        for index, spoke in enumerate(self.spokes):
            membership.admit(self.hub.node, self.team, spoke.node.me, f"n{index}")
            membership.record_pending_team(spoke.node, self.team, "team", self.hub.node.me)
        for spoke in self.spokes:
            End.link(next(self.numbers), self.hub, spoke)
        self.settle()
        for index, machine in enumerate(self.machines):
            add_seat(team_by_id(machine.node, self.team), f"s{index}")
        self.settle()

    def send(self, sender, recipient):
        seats = Seats(team_by_id(self.machines[sender].node, self.team))
        (seat,) = (each for each in seats.open if each.name == f"s{sender}")
        with mock.patch.object(holders, "FileStore", self.disks.get):
            sent = sending.send(Actor(seats, seat), sending.Draft(to=f"s{recipient}", body="hi"))
            self.settle()
        return self.machines[sender].node.entry(self.team, bytes.fromhex(sent.id))

    def settle(self):
        """As in the daemon, pushes go out at once and the step comes after them."""
        is_busy = True
        while is_busy:
            is_busy = False
            for machine in self.machines:
                with self.counting(machine):
                    is_busy |= self.turn(machine)
            self.time += 0.02

    def turn(self, machine):
        ends, is_busy = machine.ends.values(), False
        for end in ends:
            is_busy |= bool(end.arriving or end.fetches)
            while end.arriving:
                end.receive()
            while end.fetches:
                end.continue_fetch()
        for end in ends:
            is_busy |= end.feed()
        machine.step()
        return any([is_busy, *(end.feed() or bool(end.fetches) for end in ends)])

    @contextmanager
    def counting(self, machine):
        def count(*_):
            self.lines[machine] += 1
            return count

        def enter(frame, *_):
            return count if frame.f_code.co_filename.endswith(CORE) else None

        earlier = sys.gettrace()
        sys.settrace(enter if self.lines else earlier)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def cost_of(self, work):
        """For the hub, each figure is divided by its links."""
        self.lines = Counter({self.hub: 0})
        ends = self.hub.ends.values()
        for end in ends:
            end.sent_bytes = end.other.sent_bytes = 0
        work()
        lines, self.lines = self.lines, Counter()
        traffic = [end.sent_bytes + end.other.sent_bytes for end in ends]
        return {
            "the hub's bytes": sum(traffic) / len(ends),
            "the hub's lines": lines[self.hub] / len(ends),
            "a bystander's bytes": traffic[-2],
            "a bystander's lines": lines[self.spokes[-2]],
        }


star = cache(Star)


def message_costs(size):
    nodes = star(size)
    for sender in range(size):
        nodes.send(sender, (sender + 1) % size)
    return nodes.cost_of(lambda: nodes.send(1, 2))


def return_costs(size):
    nodes = star(size)

    def leave_and_return():
        spoke = nodes.spokes[-1]
        spoke.restart()
        nodes.settle()
        assert not any(
            spoke.node.me in each.core.routes[nodes.team] for each in nodes.machines[:-1]
        )
        End.link(next(nodes.numbers), nodes.hub, spoke)
        nodes.settle()
        assert all(len(each.core.routes[nodes.team]) == size - 1 for each in nodes.machines)

    return nodes.cost_of(leave_and_return)


@pytest.mark.parametrize("costs", [message_costs, return_costs])
def test_the_cost_for_each_link_does_not_grow_with_the_team(costs):
    small, large = costs(SMALL), costs(LARGE)
    assert all(0 < large[what] <= 1.1 * small[what] for what in small), (small, large)


@pytest.mark.quick
def test_a_confirmed_push_is_not_announced_and_both_sides_know_what_the_other_holds():
    nodes = star(SMALL)
    bystander = nodes.spokes[-1]
    (link,) = bystander.ends
    with mock.patch.object(bystander.core, "on_frame") as on_frame:
        entry = nodes.send(1, 2)
    assert bystander.node.place(nodes.team, entry.id) and not on_frame.called
    heights = nodes.hub.node.clock(nodes.team).heights()
    for machine in (bystander, nodes.hub):
        assert machine.core.heard(link, nodes.team).heights == heights


@pytest.mark.quick
def test_an_event_names_few_parents_and_still_follows_all_that_its_author_held():
    nodes = star(SMALL)
    for sender in range(SMALL):
        nodes.send(sender, (sender + 1) % SMALL)
    node = nodes.machines[2].node
    held = set(node.db.column("SELECT id FROM events"))
    entry = nodes.send(2, 3)
    ancestors, pending = set(), list(entry.event.parents)
    while pending:
        if (each := pending.pop()) not in ancestors:
            ancestors.add(each)
            pending += node.entry(nodes.team, each).event.parents
    assert ancestors == held and len(entry.event.deps) == 1


@pytest.mark.quick
def test_links_share_one_encoding_of_a_push():
    nodes = star(SMALL)
    pos = nodes.hub.node.last_pos()
    nodes.send(1, 2)
    page, core = queries.page_after(nodes.hub.node, pos), nodes.hub.core
    with mock.patch.object(frames, "encode", wraps=frames.encode) as encode:
        for link, end in nodes.hub.ends.items():
            assert queries.pushes(page, end.other.machine.node.me, core, link)
    assert encode.call_count == 3  # for the sender, for the recipient, and for all the rest
