import os

from relayd.mail import inbox, stale
from relayd.mail import unused_seats as unused
from relayd.mail.receipts import receipts
from relayd.seats import bindings
from relayd.seats.caller import SCRIPT
from relayd.seats.directory import Seats
from relayd.status.fleet import status
from relayd.system.process_tree import process_chain
from tests.support.mail import acting, add_seats, send


def test_seats_in_use_or_with_mail_are_shown_and_the_rest_are_folded(team):
    node = team.node
    add_seats(team, "old", 30, days_ago=20)
    send(team, "alice", "old0", "waiting")
    send(team, "old1", "alice", "still here")
    inbox.mark_read(acting(team, "old2"), [send(team, "alice", "old2", "read").id])
    with node.transaction():
        process = process_chain(os.getpid())[0].process
        bindings.add(node, bindings.Binding(team=team.id, seat="old3", process=process))
    (shown,) = status(node).teams
    assert {s.name for s in shown.seats} == {"alice", "bob", "old0", "old1", "old2", "old3"}
    assert shown.folded_seats == 26
    assert len(status(node, all_seats=True).teams[0].seats) == 32
    sent = send(team, "alice", "@all,old9", "news")
    assert set(sent.to) == {"bob", "old1", "old2", "old3", "old9"}
    assert "skipped 26 long-unused seats" in sent.warnings[0]
    done = unused.prune(team, SCRIPT)
    assert (len(done.removed), done.kept) == (25, ["old0", "old9"])


def test_a_few_unused_seats_are_left_in_view(team):
    add_seats(team, "old", 3, days_ago=20)
    assert not unused.hidden_seats(Seats(team))
    assert len(send(team, "alice", "@all", "news").to) == 4


def test_all_reaches_more_seats_than_one_event_can_name(team):
    add_seats(team, "s", 1100)
    first = send(team, "alice", "@all", "first")
    assert len(first.to) == len(receipts(team.node, first.id)) == 1101
    second = send(team, "alice", "@all", "second", replaces=first.id)
    ends = [acting(team, name) for name in (first.to[0], first.to[-1])]
    assert [[m.body for m in inbox.unread_messages(each)] for each in ends] == [["second"]] * 2
    stale.retract(acting(team, "alice"), second.id)
    assert not any(inbox.unread_messages(each) for each in ends)


def test_pruning_loses_no_mail(solo, team):
    add_seats(team, "old", 25, days_ago=20)
    send(team, "alice", "old0", "waiting")
    assert "24 long-unused seats" in solo.run("status").out
    assert len(solo.seats("--all")) == 27
    assert len(solo.json("seat", "prune", "--dry-run")["removed"]) == 24
    assert len(solo.json("seat", "prune")["removed"]) == 24
    solo.run("up")
    curl = ["curl", "-sf", "--unix-socket", solo.home / "api.sock"]
    url = "http://relayd/v1/teams/shop/seats"
    assert len(solo.spawn([*curl, f"{url}?all=true"]).finish().json()) == 3
    pruned = solo.spawn([*curl, f"{url}/prune", "-d", '{"force": true}']).finish().json()
    assert pruned == {"removed": ["old0"], "kept": []}
    assert set(solo.seats()) == {"alice", "bob"}
    solo.run("seat", "add", "old0")
    assert [m["body"] for m in solo.json("inbox", "--as", "old0")] == ["waiting"]


def test_pruning_spares_a_seat_with_a_schedule_and_uses_current_names(solo):
    solo.run("schedule", "add", "bob", "Invoice", "--cron", "@monthly", "--as", "alice")
    solo.run("seat", "rename", "bob", "builder")
    assert solo.json("seat", "prune", "--older-than", "0s")["removed"] == ["builder"]
