import msgspec
import pytest

from relayd.mail import inbox, stale
from relayd.mail.expiry import due_in_s, report_expired
from relayd.teams.directory import find_team
from relayd.teams.node_reports import NodeReport
from tests.support.mail import acting, clock_off_by, send
from tests.support.processes import eventually


def unread(team, seat):
    return list(inbox.unread_messages(acting(team, seat)))


@pytest.mark.quick
def test_only_mail_that_expired_unread_is_reported_and_only_once(team):
    node = team.node
    *missed, read, retracted = (send(team, "alice", "bob", "x", expires="10m").id for _ in range(4))
    inbox.mark_read(acting(team, "bob"), [read])
    stale.retract(acting(team, "alice"), retracted)
    report_expired(node)
    assert due_in_s(node) > 0 and not unread(team, "alice")
    with clock_off_by(node, 601):
        report_expired(node)
        report_expired(node)
    (report,) = unread(team, "alice")
    assert (report.sender, report.subject) == ("relayd", "2 messages expired unread")
    assert all(each[:12] in report.body for each in missed)
    assert due_in_s(node) is None


def test_the_daemon_reports_it_when_the_time_comes(solo):
    solo.run("up")
    message = solo.send("alice", "bob", "now or never", "--expires", "2s")
    solo.run("wait", "--as", "alice", "--timeout", "60")
    assert message[:12] in solo.json("inbox", "--as", "alice")[0]["subject"]


def test_a_sender_with_a_wrong_clock_is_heard_or_told(fleet):
    server, laptop = fleet.line(server="bob", laptop="alice")
    laptop.run("down")  # its daemon would not have the wrong clock
    with laptop.open() as node, server.open() as far:
        team, there = find_team(node, "shop"), find_team(far, "shop")
        with clock_off_by(node, -3600):
            lost = send(team, "alice", "bob", "unknown skew", expires="10m").id
        (report,) = eventually(lambda: laptop.run("sync") and unread(team, "alice"), "a report", 90)
        assert lost[:12] in report.subject and "The time on server" in report.body

        words = {team.id: {far.me: NodeReport("0.2.0", [], {}, skew_s=3600)}}
        with open(node.home.node_report, "wb") as file:
            file.write(msgspec.msgpack.encode(words))
        with clock_off_by(node, -3600):
            sent = send(team, "alice", "bob", "known skew", expires="10m")
        assert "60 min ahead of this one, so there the message lasts 10 min" in sent.warnings[0]
        laptop.run("sync")
        assert eventually(lambda: unread(there, "bob"), "the message")[0].id == sent.id

        with clock_off_by(node, 700):
            report_expired(node)
        assert "No read receipt has come from server" in unread(team, "alice")[1].body
