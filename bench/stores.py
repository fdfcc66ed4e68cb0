"""Filling a store with really signed messages."""

import itertools
import random

from relayd.mail.events import MessageSent
from relayd.seats.directory import Seats
from relayd.teams.directory import find_team

BODY_BYTES = 500
_pick = random.Random(0)
# Made-up words, used as unevenly as real ones are: the nth with a weight of 1/n.
WORDS = ["".join(_pick.choices("etaoinshrdlucmfwyp", k=_pick.randint(3, 9))) for _ in range(30_000)]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose():
    return " ".join(_pick.choices(WORDS, cum_weights=_WEIGHTS, k=100))[:BODY_BYTES]


def fill(machine, count, sender="alice", to="bob", team="shop"):
    with machine.open() as node:
        team = find_team(node, team)
        recipient = ((to, Seats(team).find(to).node),)
        for start in range(0, count, 10_000):
            with node.transaction():
                for _ in range(min(10_000, count - start)):
                    body = prose()
                    node.record(team.id, MessageSent(sender, recipient, body[:40], body))


def newest_message(node):
    return node.db.value("SELECT max(pos) FROM messages")
