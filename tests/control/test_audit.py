import json

import pytest

from relayd.control import audit
from relayd_auth import hash_chain

REQUESTS = [
    ("1", "peek", "ann@laptop", "bob", "allowed", "started"),
    ("1", "peek", "ann@laptop", "bob", "allowed", "shown"),
    ("2", "poke", "anna@server", "bob", "denied", "not run"),
    ("3", "stop", "ann@server", "alice", "expired", "not run"),
]


def record(node, *values):
    fields = dict(
        zip(("request", "op", "sender", "target", "decision", "outcome"), values, strict=True)
    )
    audit.save_head(node.home, audit.record(node, audit.AuditEntry(team="shop", key="", **fields)))


@pytest.fixture
def logged(solo):
    with solo.open() as node:
        for values in REQUESTS:
            record(node, *values)
    return solo


def test_filters(logged):
    for options, numbers in {
        "": [2, 3, 4],
        "--entries --op PEEK": [1, 2],
        "--from ann": [2, 4],
        "--from @Server --target bob": [3],
        "--decision expired --since 1h --team shop": [4],
        "--limit 2": [3, 4],
    }.items():
        assert [each["number"] for each in logged.json("audit", *options.split())] == numbers


@pytest.mark.quick
def test_an_export_can_be_checked_alone(logged):
    assert logged.json("audit", "--verify") == {"intact": True, "entries": 4}
    rows = [json.loads(line) for line in logged.run("audit", "--export").out.splitlines()]
    links = [
        hash_chain.ChainEntry(
            r["number"], r["entry"], *map(bytes.fromhex, (r["digest"], r["signature"]))
        )
        for r in rows
    ]
    assert len(links) == 4
    assert (
        list(hash_chain.find_faults(bytes.fromhex(rows[0]["key"]), links, hash_chain.ChainHead()))
        == []
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("UPDATE audit SET entry = replace(entry, 'denied', 'allowed')", "Entry 3 was altered"),
        ("UPDATE audit SET entry = replace(entry, 'denied', 'fine')", "Entry 3 was altered"),
        ("UPDATE audit SET request = '3' WHERE number = 3", "Entry 3 was altered"),
        ("DELETE FROM audit WHERE number = 2", "Entry 2 is missing"),
        ("DELETE FROM audit WHERE number > 2", "Entries 3 to 4 are missing"),
    ],
)
@pytest.mark.quick
def test_verify_finds_damage_and_later_entries_do_not_hide_it(logged, damage, words):
    with logged.open() as node:
        node.db.run(damage)
        assert words in logged.run("audit", "--verify", code=1).err
        record(node, "4", *REQUESTS[2][1:])
        assert words in " ".join(audit.faults(node))
        assert audit.find(node, audit.AuditFilter())[-1].number == 5


@pytest.mark.parametrize("effect", ["allow", "ask"])
def test_nothing_runs_if_the_entry_cannot_be_written(desk, effect):
    agent = desk.agent()
    desk.rule(effect, "*")
    with desk.machine.open() as node:
        node.db.run("CREATE TRIGGER fail BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, ''); END")
        try:
            for asked in (["peek"], ["poke", "hello"], ["stop", "--force"]):
                result = desk.run(asked[0], agent.seat, *asked[1:], code=1)
                assert "audit log cannot be written" in result.err and result.out == ""
        finally:
            node.db.run("DROP TRIGGER fail")
    agent.set(busy=True)  # it lives to draw that
    assert agent.received == b"" and desk.json("approvals") == []
