"""Commands on a large store, beside the same on a small one."""

import os
import time

from bench.stores import WORDS, fill
from bench.timing import medians, megabytes, ms, relayd, timed
from relayd.mail.events import ImportOrigin, MessageSent
from relayd.search.finding import search, update_index
from relayd.teams.directory import all_teams

SMALL, LARGE = 10_000, 1_000_000
COMMANDS = (
    "send bob hello --as alice",
    "inbox --limit 20 --as bob",
    "history --limit 20",
    "status",
)
SEARCH_GOAL_S = 0.1
COMMON, SECOND, RARE = WORDS[0], WORDS[1], WORDS[-1]
QUERIES = {
    "the commonest word": COMMON,
    "a rare word": RARE,
    "a common and a rare word": f"{COMMON} {RARE}",
    "a phrase of common words": f'"{COMMON} {SECOND}"',
    "a common word, less another": f"{COMMON} -{SECOND}",
    "a path": "src/app.py",
    "a common word with rare punctuation": f"{COMMON}++",
    "punctuation alone": "=>",
    "two Han characters": "東京",
    "a common sender": "from:alice",
    "a rare sender and a common word": f"from:carol {COMMON}",
    "`is:unread`": "is:unread",
    "`is:unread`, all of it old, and a common word": f"is:unread to:carol {COMMON}",
    "`is:unread` and a rare word": f"is:unread {RARE}",
    "`after:`": "after:7d",
    "`before:` and a common word": f"before:7d {COMMON}",
}


def add_old_mail(node, team):
    """Imported, so it is last to arrive and first in time: the worst place for newest-first."""
    body = f"{COMMON} {COMMON}++ src/app.py => 東京で会議"
    with node.transaction():
        for number in range(50):
            origin = ImportOrigin(
                "hcom", str(number), int(time.time() - 30 * 86400 + number) * 1000
            )
            node.record(
                team.id, MessageSent("carol", (("carol", node.me),), "old", body, imported=origin)
            )


def searching(machine):
    with machine.open() as node:
        teams = all_teams(node)
        add_old_mail(node, teams[0])
        seconds = timed(lambda: update_index(node))
        sizes = [os.path.getsize(path) for path in (node.home.search_index, node.home.store)]
        yield (
            f"indexing {LARGE:,} messages of 500 bytes for search",
            f"{LARGE / seconds:,.0f} a second",
            f"{megabytes(sizes[0])}, {sizes[0] / sizes[1]:.0%} of the store",
        )
        for what, query in QUERIES.items():

            def find(query=query):
                assert list(search(node, teams, query, 20)), query

            (took,) = medians([find], rounds=10)
            yield (
                f"search at {LARGE:,} messages, inside the process: {what}",
                ms(took),
                f"the goal is {ms(SEARCH_GOAL_S)}",
            )


def measure(fleet):
    machines = []
    for count in (SMALL, LARGE):
        (machine,) = fleet.line(solo="alice")
        machine.run("seat", "add", "bob")
        fill(machine, count)
        machines.append(machine)
    for line in COMMANDS:
        small, large = medians([relayd(machine, *line.split()) for machine in machines], rounds=20)
        yield (
            f"`{line.partition(' --as')[0]}` at {LARGE:,} unread messages, daemon down",
            ms(large),
            f"{large / small:.2f} times its time at {SMALL:,}",
        )
    yield from searching(machines[-1])
