"""Simulated machines and links: what the engine does, one small step at a time."""

from collections import deque
from functools import cache, lru_cache
from types import SimpleNamespace

from relayd.common.home import Home
from relayd.store.node import Node
from relayd_auth.keys import SigningKey
from relayd_sync.replication import frames, queries
from relayd_sync.replication.core import Fetch, Replicator
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.storage.database import Database

# Every node checks the same bytes with the same result.
_check = lru_cache(maxsize=4096)(events.check)


class Crash(Exception):
    pass


class CrashingNode(Node):
    steps_to_crash = None

    def apply(self, entry):
        super().apply(entry)
        if self.steps_to_crash is not None:
            self.steps_to_crash -= 1
            if self.steps_to_crash < 0:
                raise Crash


@cache
def _empty_store():
    node = Node(Database(":memory:"), SigningKey.generate(), Home("/nonexistent"))
    node.initialise("node")
    return node.db.connection.serialize("main")


class Machine:
    def __init__(self, world, key, image=None):
        self.world = world
        self.skew = 0.0
        self.files = set()  # the hashes of the files on its disk
        home = Home(f"/nonexistent/{id(self)}")
        world.disks[home.files] = SimpleNamespace(has=self.files.__contains__)
        self.node = CrashingNode(Database(":memory:"), key, home)
        self.node.now = lambda: world.time + self.skew
        self.node.random = world.random.randbytes
        self.ends = {}
        self.load(image or _empty_store())

    def image(self):
        return self.node.db.connection.serialize("main")

    def load(self, image):
        self.node.db.connection.deserialize("main", image)
        self.restart()

    def restart(self):
        for end in list(self.ends.values()):
            end.cut()
        self.node.steps_to_crash = None
        self.core = Replicator(self.node.me)
        self.waiting = OrphanBuffer()

    def step(self):
        survey = queries.take_snapshot(self.node, self.core.unconfirmed_tips(), self.core.snapshot)
        assert all(each.clock == self.node.clock(team) for team, each in survey.teams.items())
        for action in self.core.step(survey, self.world.time):
            if isinstance(action, Fetch):
                self.ends[action.link].begin_fetch(action)
        for link in self.core.take_links_to_tell():
            self.ends[link].is_woken = True

    def take(self, batch):
        checked = [_check(batch.team, raw) for raw in batch.events]
        self.world.met["stubs that travelled"] += sum(map(events.is_stub, batch.events))
        outcome = ingest(self.node, batch.team, checked, self.waiting)
        assert outcome.refused is None, f"an honest node was blamed: {outcome.refused}"
        return outcome


class End:
    """One machine's end of a link."""

    def __init__(self, machine, number, peer):
        self.machine = machine
        self.number = number
        self.other = None
        self.arriving = deque()
        self.fetches = deque()
        self.pos = machine.node.last_pos()
        self.is_woken = True
        self.sent_bytes = 0
        machine.ends[number] = self
        machine.core.connect(number, peer.node.me)

    @classmethod
    def link(cls, number, first, second):
        one, two = cls(first, number, second), cls(second, number, first)
        one.other, two.other = two, one
        # Some links carry only whole announcements, as with release 0.1.
        for end in (one, two):
            end.arriving.append(frames.Hello("0", 1 if number % 5 == 4 else frames.CAPABILITY))

    def cut(self):
        for end in (self, self.other):
            del end.machine.ends[end.number]
            end.machine.core.disconnect(end.number)

    def feed(self):
        machine = self.machine
        page = queries.page_after(machine.node, self.pos)
        self.pos = page.end
        core, now = machine.core, machine.world.time
        out = queries.pushes(page, self.other.machine.node.me, core, self.number)
        is_due = self.is_woken or core.announcements_due_at(self.number) is not None
        if is_due and self.pos >= core.snapshot.pos:
            out += b"".join(map(frames.encode, core.announcements(self.number, now)))
            self.is_woken = False
        self.other.arriving += frames.FrameReader().feed(out)
        self.sent_bytes += len(out)
        return bool(out) or page.more or core.announcements_due_at(self.number) is not None

    def receive(self):
        frame, machine = self.arriving.popleft(), self.machine
        if not isinstance(frame, frames.EventBatch):
            machine.core.on_frame(self.number, frame)
        elif machine.core.shares(self.other.machine.node.me, frame.team):
            machine.core.on_push_received(self.number, frame.team, queries.tips_of(frame))
            machine.take(frame)

    def begin_fetch(self, order):
        ours, theirs = self.machine.node, self.other.machine.node
        if order.team not in theirs.shared_with(ours.me):
            self.machine.core.fetched(order, self.machine.world.time + 2)
            return
        have = queries.sample_held_ids(ours, order.team, order.tips)
        want = [tip.id for tip in order.tips]
        self.fetches.append((order, queries.backlog(theirs, order.team, want, have)))

    def continue_fetch(self):
        """Return the batch that was stored, if any."""
        order, batches = self.fetches[0]
        batch = next(batches, None)
        if batch is not None:
            assert self.machine.take(batch).orphan is None, "an honest fetch had a gap"
            return batch
        assert not queries.missing_tips(self.machine.node, order.team, order.tips), (
            "a fetch fell short"
        )
        self.fetches.popleft()
        self.machine.core.fetched(order)
        return None
