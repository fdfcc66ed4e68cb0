"""The rules of the list, on a store alone."""

import pytest
from msgspec.structs import replace

from relayd.activity.periods import AgentPeriod, open_periods
from relayd.attention.mail import MAX_LISTED
from relayd.mail import inbox, sending
from relayd.rooms import directory, posts
from relayd.seats import bindings
from relayd.seats.caller import Caller, identify, user_name
from relayd.status.attention import dismiss, list_attention
from relayd.store import projections
from relayd.tasks.abandoned import release_abandoned
from relayd.teams.directory import find_team
from relayd.wake import budget
from tests.support.puppet import Puppet

pytestmark = pytest.mark.quick
PERSON = Caller(has_terminal=True)


def kinds(node):
    return [item.kind for item in list_attention(node)]


def test_an_end_wins_in_any_order_and_a_dismissal_outlasts_a_rebuild(solo):
    with solo.open() as node:
        team, now_ms = find_team(node, None), node.now_ms()
        run = AgentPeriod(seat="bob", generation=1, state="running", since_ms=now_ms - 9)
        node.record(team.id, replace(run, until_ms=now_ms, outcome="died", exit_status=7))
        node.record(team.id, run)
        assert not open_periods(team)
        (death,) = list_attention(node)
        assert death.text == "bob on solo died (exit status 7)."
        dismiss(node, PERSON, death.id)
        projections.rebuild(node)
        assert kinds(node) == []
        again = replace(run, generation=2, since_ms=now_ms)
        node.record(team.id, replace(again, until_ms=now_ms, outcome="died", harness="worker"))
        assert kinds(node) == ["died"]
        assert "`relayd work --name bob" in list_attention(node)[0].next_step


def test_mentions_count_and_a_full_mailbox_is_folded(solo):
    with solo.open() as node:
        me, alice = identify(node, PERSON), identify(node, Caller(seat="alice"))
        room = directory.open_room(alice.team, "plans")
        posts.post(alice, room, "for nobody")
        posts.post(alice, room, f"@{user_name()} which one?")
        assert [item.text for item in list_attention(node)] == ["alice mentioned you in a room."]
        for _ in range(MAX_LISTED + 2):
            sending.send(alice, sending.Draft(to=me.address, subject="Choose", body="a or b"))
        texts = [item.text for item in list_attention(node)]
        assert texts.count("alice wrote to you: Choose") == MAX_LISTED
        assert "You have 3 older unread messages." in texts
        inbox.mark_read(me, inbox.unread_messages(me).ids())
        assert kinds(node) == []


def test_a_spent_budget_is_one_item_until_waking_resumes(solo):
    with solo.open() as node:
        team = find_team(node, None)
        while budget.allows(team, "bob"):
            budget.record_wake(node, team.id, "bob")
        assert [(item.kind, item.seat) for item in list_attention(node)] == [("paused", "bob")]
        budget.resume(node, team.id)
        assert kinds(node) == []


def test_an_agent_that_vanishes_is_listed_with_no_daemon_until_another_comes(solo):
    gone = Puppet(solo, env={"RELAYD_SEAT": "bob"})
    gone.hook("SessionStart")
    gone.exit()
    with solo.open() as node:
        assert kinds(node) == ["died"]
        Puppet(solo, env={"RELAYD_SEAT": "bob"}).hook("SessionStart")
        assert kinds(node) == []


def test_an_agent_that_vanishes_with_a_task_has_died_also_once_that_is_freed(solo):
    holder, other = (Puppet(solo, "opencode", {"RELAYD_SEAT": seat}) for seat in ("bob", "alice"))
    for each in (holder, other):
        each.hook("SessionStart")
    holder.run("task", "claim", holder.json("task", "add", "Mend the till")["id"])
    for each in (holder, other):
        each.exit()
    with solo.open() as node:
        for _ in range(2):
            assert [each.seat for each in list_attention(node) if each.kind == "died"] == ["bob"]
            release_abandoned(node)


def test_a_stall_is_listed_until_the_mail_is_read(solo):
    bob = Puppet(solo, env={"RELAYD_SEAT": "bob"})
    bob.hook("SessionStart")
    solo.send("alice", "bob", "Are you there?")
    with solo.open() as node:
        team = find_team(node, None)
        generation = bindings.latest(node, team.id, "bob").generation
        stall = AgentPeriod(
            seat="bob", generation=generation, state="stalled", since_ms=node.now_ms()
        )
        node.record(team.id, stall)
        assert kinds(node) == ["stalled"]
        bob.run("inbox")
        assert kinds(node) == []
