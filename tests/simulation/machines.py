"""Simulated machines and links: what the engine does, one small step at a time."""

from collections import deque
from functools import cache, lru_cache

from relayd.home import Home
from relayd.node import Node
from relayd_auth.keys import SigningKey
from relayd_sync import events, frames, outgoing
from relayd_sync.core import Fetch, Replicator
from relayd_sync.database import Database
from relayd_sync.ingest import WaitingRoom, ingest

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
        self.node = CrashingNode(Database(":memory:"), key, Home("/nonexistent"))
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
        self.waiting = WaitingRoom()

    def step(self):
        survey = outgoing.survey(self.node, self.core.doubtful())
        for action in self.core.step(survey, self.world.time):
            if isinstance(action, Fetch):
                self.ends[action.link].begin_fetch(action)

    def take(self, batch):
        checked = [_check(batch.team, raw) for raw in batch.events]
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
        machine.ends[number] = self
        machine.core.connect(number, peer.node.me)

    @classmethod
    def link(cls, number, first, second):
        one, two = cls(first, number, second), cls(second, number, first)
        one.other, two.other = two, one

    def cut(self):
        for end in (self, self.other):
            del end.machine.ends[end.number]
            end.machine.core.disconnect(end.number)

    def feed(self):
        machine = self.machine
        page = outgoing.page_after(machine.node, self.pos)
        self.pos = page.end
        out = list(outgoing.pushes(page, self.other.machine.node.me, machine.core, self.number))
        if self.pos >= machine.core.survey.pos:
            out += machine.core.announcements(self.number)
        self.other.arriving += frames.FrameReader().feed(b"".join(map(frames.encode, out)))
        return bool(out) or page.more

    def receive(self):
        frame, machine = self.arriving.popleft(), self.machine
        if not isinstance(frame, frames.Batch):
            machine.core.hear(self.number, frame)
        elif machine.core.shares(self.other.machine.node.me, frame.team):
            machine.take(frame)

    def begin_fetch(self, order):
        ours, theirs = self.machine.node, self.other.machine.node
        if order.team not in theirs.shared_with(ours.me):
            self.machine.core.fetched(order, self.machine.world.time + 2)
            return
        have = outgoing.landmarks(ours, order.team, order.tips)
        want = [tip.id for tip in order.tips]
        self.fetches.append((order, outgoing.backlog(theirs, order.team, want, have)))

    def continue_fetch(self):
        """Return the batch that was stored, if any."""
        order, batches = self.fetches[0]
        batch = next(batches, None)
        if batch is not None:
            assert self.machine.take(batch).unplaced is None, "an honest fetch had a gap"
            return batch
        assert not outgoing.lacking(self.machine.node, order.team, order.tips), "a fetch fell short"
        self.fetches.popleft()
        self.machine.core.fetched(order)
        return None
