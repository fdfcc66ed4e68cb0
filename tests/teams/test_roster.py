"""Who may admit and remove whom, on the roster's pure function."""

import pytest

from relayd.teams.roster import MembershipOp, fold_roster

pytestmark = pytest.mark.quick

TEAM = [
    MembershipOp(b"1", b"founder", "found", b"founder"),
    MembershipOp(b"2", b"founder", "admit", b"admin"),
    MembershipOp(b"3", b"founder", "admit", b"member"),
    MembershipOp(b"4", b"founder", "appoint", b"admin"),
]


def members(*later):
    roster = fold_roster([*TEAM, *later], lambda op, cut: op.id in cut)
    return {key for key, each in roster.items() if each.is_member}


def test_an_admin_removes_a_member_but_not_the_founder():
    assert members(
        MembershipOp(b"5", b"admin", "remove", b"member", appointment=b"4"),
        MembershipOp(b"6", b"admin", "remove", b"founder", appointment=b"4"),
    ) == {b"founder", b"admin"}


def test_a_member_cannot_use_anothers_appointment():
    assert b"new" not in members(MembershipOp(b"5", b"member", "admit", b"new", appointment=b"4"))


def test_a_dismissal_keeps_only_the_admissions_that_the_founder_had_seen():
    assert members(
        MembershipOp(b"5", b"admin", "admit", b"seen", appointment=b"4"),
        MembershipOp(b"6", b"admin", "admit", b"unseen", appointment=b"4"),
        MembershipOp(b"7", b"founder", "dismiss", b"admin", ends=(b"4",), cut=(b"5",)),
    ) == {b"founder", b"admin", b"member", b"seen"}
