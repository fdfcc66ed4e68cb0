"""What an operation costs must follow what it shows or changes. Costs are counted, not timed."""

import os
import tracemalloc

from relayd.mail import inbox, messages, threads
from relayd.mail.events import ImportOrigin, MessageSent
from relayd.rooms import posts
from relayd.rooms.directory import open_room
from relayd.seats import bindings
from relayd.store import projections
from relayd.system.process_tree import process_chain
from relayd.wake import notices
from tests.support.mail import acting, add_seats, clock_off_by, send, steps

MIB = 2**20


def assert_flat(team, grow, *works):
    costs = []
    for count in (30, 300):
        with team.node.transaction():
            grow(count)
        costs.append([steps(team.node, work) for work in works])
    for small, large in zip(*costs, strict=True):
        assert large <= small * 1.2, costs


def test_threads_are_listed_and_paged_at_one_cost_however_long(team):
    first = send(team, "alice", "bob", "question").id
    other = send(team, "alice", "bob", "another").id

    def reply(count):
        for number in range(count):
            send(team, "bob", "alice", f"reply {number}", reply_to=first)

    assert_flat(
        team,
        reply,
        lambda: threads.recent_threads(team, 10),
        lambda: list(threads.page_of_thread(team, first, 10)),
    )
    busy, quiet = threads.recent_threads(team, 10)
    assert (busy.first.id, busy.last.subject, busy.length) == (first, "reply 299", 331)
    assert (quiet.last.id, quiet.length) == (other, 1)
    assert threads.recent_threads(team, 10, before=busy.last.id) == [quiet]
    paged = []
    while page := threads.page_of_thread(team, first, 110, paged[0] if paged else None):
        paged[:0] = page.ids()
    assert paged == messages.thread(team.node, first).ids()


def test_a_thread_that_was_imported_twice_is_listed_once(team):
    node = team.node
    for _ in range(2):
        before = None
        for number in range(3):
            origin = ImportOrigin("hcom", str(number), 1_000_000 + number)
            sent = MessageSent("alice", (), f"m{number}", "text", reply_to=before, imported=origin)
            before = node.record(team.id, sent).id
    listed = threads.recent_threads(team, 10)
    assert sum(each.length - 1 for each in listed) == 2
    assert listed[0].last.subject == "m2"
    projections.rebuild(node)
    assert threads.recent_threads(team, 10) == listed


def test_large_messages_are_never_all_in_memory(team):
    room = open_room(team, "plan")
    posts.join(acting(team, "bob"), room)
    first = send(team, "alice", "bob", "start").id
    for _ in range(16):
        send(team, "alice", "bob", "x" * MIB, reply_to=first)
        posts.post(acting(team, "alice"), room, "y" * MIB)
    bob = acting(team, "bob")
    for listing in (
        lambda: messages.history(team, 0),
        lambda: messages.thread(team.node, first),
        lambda: inbox.unread_messages(bob),
        lambda: posts.unseen(bob, room).messages,
    ):
        tracemalloc.start()
        total = sum(len(each.body) for each in listing())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert total >= 16 * MIB and peak < 8 * MIB
    whole = messages.history(team, 0)
    assert (len(whole.head(3 * MIB)), len(whole.tail(3 * MIB)), len(whole.tail(1))) == (3, 2, 1)
    cursor, sizes = 0, []
    while cursor < team.node.last_pos():
        cursor, arrived = messages.arrivals(team.node, team.id, cursor)
        sizes.append(len(arrived))
    assert sum(sizes) == 33 and max(sizes) <= 2


def test_a_send_costs_the_same_among_many_seats(team):
    def work():
        sent = send(team, "alice", "bob", "hello")
        inbox.mark_read(acting(team, "bob"), [sent.id])

    assert_flat(team, lambda count: add_seats(team, f"s{count}-", count), work)


def test_watching_a_seat_costs_the_same_however_much_is_unread(team):
    node, pending = team.node, []
    process = process_chain(os.getpid())[0].process
    with node.transaction():
        binding = bindings.add(node, bindings.Binding(team=team.id, seat="bob", process=process))

    def pile_up(count):
        for _ in range(count):
            send(team, "alice", "bob", "noticed")
        notices.confirm(node, binding.generation, notices.prepare(node, binding, "pane").mark)
        for number in range(count):
            with clock_off_by(node, -3600):
                send(team, "alice", "bob", "expired", expires="1m")
            origin = ImportOrigin("hcom", f"{count} {number}", 1000)
            node.record(
                team.id, MessageSent("alice", (("bob", node.me),), "s", "b", imported=origin)
            )
        assert not notices.is_due(node, binding)
        for _ in range(count):
            send(team, "alice", "bob", "new")
        pending[:] = [notices.prepare(node, binding, "pane", wakes=False)]
        notices.withdraw(node, pending[0])
        assert len(pending[0].messages) == count
        assert notices.is_due(node, binding) and not notices.is_obsolete(node, pending[0])

    assert_flat(
        team,
        pile_up,
        lambda: notices.is_due(node, binding),
        lambda: notices.is_obsolete(node, pending[0]),
    )
