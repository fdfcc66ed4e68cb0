"""The stores of the growth table: each has much of one thing, and a little of everything else."""

import itertools
import time
from unittest import mock

from bench.stores import prose
from relayd.access import membership
from relayd.activity.periods import AgentPeriod
from relayd.control import audit
from relayd.mail import sending
from relayd.mail.events import MessageSent
from relayd.rooms import directory, posts
from relayd.schedules import operations as schedules
from relayd.schedules.requests import NewSchedule
from relayd.search.finding import update_index
from relayd.seats.caller import Caller, identify
from relayd.seats.events import SeatChanged
from relayd.seats.manage import add_seat
from relayd.tasks import claims, updates, views
from relayd.teams.directory import find_team

WORD = "needle"  # in every message
_YEAR_MS = 365 * 86_400_000


class Store:
    """The team `shop`, in which alice writes to bob. Placeholders such as {task} are its items."""

    def __init__(self, machine, fill, size):
        self.machine, self._numbers = machine, itertools.count()
        with machine.open() as self.node, self.node.transaction():
            # The team is a year old, so that it can have seats that were last used then.
            with self.long_ago():
                self.team = membership.create_team(self.node, "shop")[0].id
                if fill is old_seats:
                    fill(self, size)
            for name in ("alice", "bob"):
                add_seat(find_team(self.node, "shop"), name)
            self.room = directory.open_room(find_team(self.node, "shop"), "plans")
            posts.join(self.actor("bob"), self.room)
            self.task = self.new_task()
            self.first = self.message()
            for each in (replies, unread_mail, room_posts):
                each(self, 5)
            if fill is not old_seats:
                fill(self, size)
        with machine.open() as node:
            update_index(node)

    def long_ago(self):
        return mock.patch.object(self.node, "now_ms", lambda: int(time.time() * 1000) - _YEAR_MS)

    def actor(self, seat="alice"):
        return identify(self.node, Caller(seat=seat))

    def record(self, body="", **more):
        to = () if "room" in more else (("bob", self.node.me),)
        self.node.record(
            self.team, MessageSent("alice", to, WORD, f"{WORD} {body or prose()}", **more)
        )

    def message(self):
        return sending.send(self.actor(), sending.Draft(to="bob", body=WORD)).id

    def new_task(self, **fields):
        return updates.add(self.actor(), updates.Edit(title="A task", **fields)).id

    def schedule(self):
        later = NewSchedule(to="bob", body=WORD, delay="8h")
        return schedules.add(self.node, Caller(seat="alice"), later).id

    def _task_after(self, *moves):
        """The one task, made ready again and then moved."""
        alice = self.actor()
        if views.get(alice.seats, self.task, last=1).state not in ("done", "cancelled"):
            claims.move(alice, self.task, "cancel")
        for move in ("reopen", *moves):
            if move == "claim":
                claims.claim(alice, self.task)
            else:
                claims.move(alice, self.task, move, "why")
        return self.task

    def __getitem__(self, name):
        """What a placeholder stands for. Whatever a probe uses up is made afresh."""
        new = f"new{next(self._numbers)}"
        makers = {
            "team": lambda: "shop",
            "word": lambda: WORD,
            "first": lambda: self.first,
            "room": self.room.id.hex,
            "task": lambda: self.task,
            "new": lambda: new,
            "file": lambda: self.machine.folder / new,
            "seat": lambda: add_seat(find_team(self.node, "shop"), new, ["old"]).name,
            "taker": lambda: self.new_task(priority=0) and add_seat(self.actor().team, new).name,
            "sent": self.message,
            "other": self.new_task,
            "post": lambda: posts.post(self.actor("alice"), self.room, "hello").id,
            "schedule": self.schedule,
            "member": lambda: posts.join(self.actor("bob"), self.room) or "bob",
            "ready": self._task_after,
            "held": lambda: self._task_after("claim"),
            "blocked": lambda: self._task_after("claim", "block"),
            "shelved": lambda: self._task_after("shelve"),
            "done": lambda: self._task_after("done"),
        }
        with self.machine.open() as self.node:
            return makers[name]()


def replies(store, count):
    for _ in range(count):
        store.record(reply_to=bytes.fromhex(store.first))


def unread_mail(store, count):
    for _ in range(count):
        store.record()


def room_posts(store, count):
    for _ in range(count):
        store.record(room=store.room.id)


def notes(store, count):
    alice = store.actor()
    for _ in range(count):
        updates.record_change(alice, bytes.fromhex(store.task), note=prose())


def tasks(store, count):
    alice = store.actor()
    for number in range(count):
        updates.add(alice, updates.Edit(title=f"Task {number}", priority=3))


def seats(store, count):
    for number in range(count):
        store.node.record(store.team, SeatChanged(f"seat{number}", claims=True))


def old_seats(store, count):
    seats(store, count)


def audit_entries(store, count):
    usual = {"op": "peek", "team": "shop", "sender": "alice", "key": "", "target": "bob"}
    for number in range(count):
        audit.record(store.node, audit.AuditEntry(request=str(number), outcome="refused", **usual))


def agent_runs(store, count):
    """They ended months ago, one after another."""
    for number in range(count):
        began = store.node.now_ms() - _YEAR_MS // 2 + 1000 * number
        run = {"seat": "bob", "generation": number, "state": "running", "outcome": "died"}
        store.node.record(store.team, AgentPeriod(since_ms=began, until_ms=began + 500, **run))


def body_bytes(store, size):
    body = "\n\n".join(prose() for _ in range(size // 490))[:size]
    for _ in range(10):
        store.record(body, reply_to=bytes.fromhex(store.first))
        store.record(body, room=store.room.id)


# What is filled, and its N. Each N is more than a page shows.
SIZES = {
    replies: 500,
    unread_mail: 500,
    room_posts: 500,
    notes: 500,
    tasks: 500,
    seats: 300,
    old_seats: 300,
    audit_entries: 500,
    agent_runs: 500,
    body_bytes: 100_000,
}
