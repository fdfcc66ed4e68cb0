"""Opening a long room in the pages, beside a short one."""

from bench.pages import page_opener
from bench.stores import prose
from bench.timing import medians, ms
from relayd.mail.events import MessageSent
from relayd.rooms.directory import open_room
from relayd.teams.directory import find_team

SHORT, LONG = 100, 100_000


def room_of(fleet, count):
    """On a node of its own, so that the short room gains nothing from the long one's cache."""
    (machine,) = fleet.line(solo="alice")
    with machine.open() as node:
        team = find_team(node, "shop")
        room = open_room(team, "plan")
        for start in range(0, count, 10_000):
            with node.transaction():
                for _ in range(min(10_000, count - start)):
                    body = prose()
                    node.record(team.id, MessageSent("alice", (), body[:40], body, room=room.id))
    machine.run("room", "file", "plan")  # or the daemon would be writing it meanwhile
    return page_opener(machine, f"/rooms/{room.id.hex()}")


def measure(fleet):
    short, long = medians([room_of(fleet, count) for count in (SHORT, LONG)])
    yield (
        f"the page of a room of {LONG:,} posts, over HTTP",
        ms(long),
        f"{long / short:.2f} times its time at {SHORT}; the goal is 2",
    )
