import pytest

from relayd.access.membership import create_team
from relayd.mail import messages, stale
from relayd.mail.replies import replies_to
from relayd.seats.manage import add_seat
from tests.support.mail import acting, send


def test_an_id_chooses_its_team_in_every_command(solo, team):
    other, _ = create_team(team.node, "other")
    for name in ("alice", "bob"):
        add_seat(other, name)
    first, second = (send(other, "alice", "bob", body).id[:12] for body in "12")
    usual = {"RELAYD_TEAM": "shop"}
    solo.run("send", "alice", "re", "--reply-to", first, "--as", "bob")
    solo.run("send", "bob", "new", "--replaces", second, "--as", "alice", env=usual)
    line = f'{{"to": "alice", "body": "batch", "reply_to": "{first}"}}'
    solo.run("send", "--batch", "-", "--as", "bob", stdin=line)
    solo.run("ack", first, "--as", "bob", env=usual)
    solo.run("retract", first, "--as", "alice")
    assert len(solo.json("thread", first, env=usual)) == 3
    solo.run("receipts", first, "--team", "shop", code=3)
    assert "retracted" in solo.run("read", first, "--raw", "--as", "bob").err
    assert not messages.history(team, 0)


@pytest.mark.quick
def test_a_withdrawn_reply_is_no_answer_and_replying_to_it_warns(team):
    question = send(team, "alice", "bob", "may I?").id
    wrong = send(team, "bob", "alice", "yes", reply_to=question).id
    stale.retract(acting(team, "bob"), wrong)
    assert not replies_to(acting(team, "alice"), question)
    assert "retracted" in send(team, "alice", "bob", "thanks", reply_to=wrong).warnings[-1]


@pytest.mark.quick
def test_a_watcher_hears_of_a_retraction(team):
    heard = []
    watched = messages.follow(team.node, team.id, team.node.last_pos(), retracted=heard.append)
    first = send(team, "alice", "bob", "deploy").id
    assert next(watched).id == first
    stale.retract(acting(team, "alice"), first)
    send(team, "alice", "bob", "2")
    next(watched)
    send(team, "alice", "bob", "3")
    next(watched)
    assert [(each.id, each.stale) for each in heard] == [(first, "retracted")]
