"""Opening a long thread in the pages, beside a short one."""

from bench.pages import page_opener
from bench.stores import prose
from bench.timing import medians, ms
from relayd.mail.events import MessageSent
from relayd.seats.caller import user_name
from relayd.seats.manage import person_seat
from relayd.teams.directory import find_team

SHORT, LONG = 100, 10_000


def thread_of(fleet, count, is_unread):
    """On a node of its own, so that the short thread gains nothing from the long one's cache."""
    (machine,) = fleet.line(solo="alice")
    with machine.open() as node, node.transaction():
        team = find_team(node, "shop")
        reader = person_seat(team, user_name()).name if is_unread else "alice"
        to = ((reader, node.me),)
        first = node.record(team.id, MessageSent("alice", to, "The plan", "The plan")).id
        for _ in range(count):
            body = prose()
            node.record(team.id, MessageSent("alice", to, body[:40], body, reply_to=first))
    machine.run("search", "plan")  # or the daemon would be indexing meanwhile
    return page_opener(machine, f"/mail/shop/{first.hex()}")


def measure(fleet):
    for is_unread, which in ((False, "between agents"), (True, "all unread by the person")):
        short, long = medians([thread_of(fleet, count, is_unread) for count in (SHORT, LONG)])
        yield (
            f"the page of a thread of {LONG:,} replies, {which}",
            ms(long),
            f"{long / short:.2f} times its time at {SHORT}; the goal is 2",
        )
