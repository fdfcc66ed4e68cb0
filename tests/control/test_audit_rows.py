"""Reading the audit log: parts of names, spells of watching, and how a request stands."""

import pytest

from relayd.control import audit
from relayd.control.audit_rows import audit_rows
from relayd.control.request_state import RequestState, request_state
from relayd.teams.directory import find_team

pytestmark = pytest.mark.quick


def record(node, request, op, target="builder", **more):
    known = {"team": "shop", "sender": "alice@laptop", "key": "aa", "decision": "allowed"}
    audit.record(node, audit.AuditEntry(request=request, op=op, target=target, **known | more))


def test_a_spell_of_watching_is_one_row_and_parts_of_names_match(solo, monkeypatch):
    with solo.open() as node:
        now = [node.now_ms()]
        monkeypatch.setattr(type(node), "now_ms", lambda _: now[0])
        for number in range(30):
            now[0] += 600_000 if number == 20 else 2000
            for target in ("builder", "tester"):
                record(node, f"{target}{number}", "peek", target, outcome="shown")
            if number == 25:
                record(node, "poke", "poke", sender="bob@server", outcome="taken")

        def rows(**wanted):
            found, before = audit_rows(node, audit.AuditFilter(**wanted))
            return [(row.last.op, row.count) for row in found], before

        assert rows(target="UILD") == ([("peek", 10), ("poke", 1), ("peek", 20)], None)
        for part in ("bo", "serv", "ob@ser", "@erv"):
            assert rows(sender=part) == ([("poke", 1)], None)
        assert rows(sender="%") == ([], None)
        first, before = rows(limit=3)
        assert [count for _, count in first + rows(before=before)[0]] == [10, 10, 1, 20, 20]
        assert len(rows(entries=True, limit=100)[0]) == audit.verify(node) == 61
        assert not audit.find(node, audit.AuditFilter(target="uild"))


def test_only_the_node_that_asked_learns_how_a_request_ended(solo):
    with solo.open() as node:
        team, asker = find_team(node, "shop").id, b"a" * 32
        record(node, "r", "poke", key=asker.hex(), outcome="failed", reason="why")
        assert request_state(node, team, asker, "r") == RequestState("failed", "why")
        assert request_state(node, team, b"b" * 32, "r") == RequestState()
        assert request_state(node, team, asker, "other") == RequestState()
