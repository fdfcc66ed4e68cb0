"""Mail and seats made in this process, for tests that need many of them or another clock."""

import time
from contextlib import contextmanager

from relayd.mail import sending
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.seats.events import SeatChanged

DAY = 86_400


def acting(team, name):
    seats = Seats(team)
    return Actor(seats, seats.find(name))


def send(team, sender, to, body, **more):
    return sending.send(acting(team, sender), sending.Draft(to=to, body=body, **more))


@contextmanager
def clock_off_by(node, seconds):
    node.now = lambda: time.time() + seconds
    try:
        yield
    finally:
        node.now = time.time


def add_seats(team, prefix, count, days_ago=0):
    with clock_off_by(team.node, -days_ago * DAY), team.node.transaction():
        for number in range(count):
            team.node.record(team.id, SeatChanged(f"{prefix}{number}", claims=True))


def steps(node, work):
    """How many instructions SQLite runs for it."""
    counted = []
    node.db.connection.set_progress_handler(lambda: bool(counted.append(1)), 1)
    try:
        work()
    finally:
        node.db.connection.set_progress_handler(None)
    return len(counted)
