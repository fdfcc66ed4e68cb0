from pathlib import Path

import pytest

from relayd.access import policy
from relayd_auth.errors import BadInput
from tests.support.processes import eventually

WRITTEN = """\
# mine

# anyone may look
[[rule]]
effect = "allow"
op = "peek"
team = "*"
from = "*@*"

# but not at bob
[[rule]]
effect = "deny"
op = "peek"
team = "*"
from = "alice@*"
target = "bob"
# the end
"""


def decide(machine, target):
    with machine.open() as node:
        return policy.decide(node, policy.parse_pattern(node, "peek", "shop", "alice@solo", target))


def test_rules_count_at_once_and_the_strongest_wins(desk):
    seat, asked = desk.agent().seat, ("--op", "peek", "--from", "Boss@Desk")
    desk.run("policy", "add", "allow", *asked)
    desk.run("peek", seat)
    desk.run("policy", "add", "ask", "--op", "*", "--from", "*@desk", "--target", seat)
    desk.run("peek", seat, "--timeout", "0", code=5)
    deny = desk.json("policy", "add", "deny", *asked)["id"]
    assert f"policy remove {deny}" in desk.run("peek", seat, code=4).err
    assert desk.json("policy", "explain", *asked, "--target", seat)["rule"]["id"] == deny
    desk.run("policy", "remove", deny[:5])
    assert desk.json("policy", "explain", *asked)["effect"] == "allow"
    Path(desk.machine.home.policy).write_text(WRITTEN + "oops\n")
    assert "line 18" in desk.run("peek", seat, code=4).err


def test_a_rule_expires(solo):
    solo.run("policy", "add", "allow", "--op", "peek", "--from", "*", "--expires", "1h")
    assert decide(solo, "bob").effect == "allow"
    solo.run("policy", "add", "allow", "--op", "peek", "--from", "*", "--expires", "1s")
    eventually(lambda: decide(solo, "bob").effect == "deny")
    assert [rule["expired"] for rule in solo.json("policy", "list")] == [True]


@pytest.mark.parametrize(
    "saved",
    [
        WRITTEN.replace("\n", "\r\n"),
        "\ufeff" + WRITTEN,
        WRITTEN.replace("\n", "\n\n  "),
        WRITTEN.replace('"deny"', '"Deny"').replace("peek", "PEEK").replace('"bob', '"Bob'),
    ],
    ids=["crlf", "bom", "spaced", "case"],
)
@pytest.mark.quick
def test_a_file_as_people_save_it_reads_and_edits_alike(solo, saved):
    path = Path(solo.home.policy)
    path.write_bytes(saved.encode())
    assert [decide(solo, seat).effect for seat in ("alice", "bob")] == ["allow", "deny"]
    with solo.open() as node:
        policy.add_rule(node, "ask", policy.parse_pattern(node, "stop", "shop", "*", "*"), None)
        for left in (["deny", "ask"], ["ask"], []):
            policy.remove_rule(node, policy.list_rules(node)[0].id)
            assert [rule.effect for rule in policy.list_rules(node)] == left
    comments = [line for line in WRITTEN.splitlines() if line.startswith("#")]
    assert [line.strip() for line in path.read_text().splitlines() if line.strip()] == comments


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ('"deny"', "deny", "line 12"),
        ('"deny"', '"never"', "rule 2"),
        ("target", "traget", "rule 2"),
        ("alice@*", "alice@solo", "rule 2"),
        ("# the end", 'expires = "soon"', "rule 2"),
        ("# the end", "[[Rule]]", "Rule"),
    ],
)
@pytest.mark.quick
def test_a_file_that_does_not_parse_denies_all_says_where_and_is_kept(solo, old, new, where):
    path = Path(solo.home.policy)
    path.write_text(broken := WRITTEN.replace(old, new))
    decision = decide(solo, "alice")
    assert decision.effect == "deny" and where in decision.reason and str(path) in decision.reason
    with solo.open() as node, pytest.raises(BadInput):
        policy.add_rule(node, "ask", policy.parse_pattern(node, "*", "*", "*", "*"), None)
    assert path.read_text() == broken


@pytest.mark.quick
def test_a_rule_for_a_team_and_node_that_are_not_known_is_listed(solo):
    text = WRITTEN.replace('team = "*"', f'team = "{"a" * 64}"').replace("@*", f"@{'b' * 64}")
    Path(solo.home.policy).write_text(text)
    assert len(solo.json("policy", "list")) == 2 and decide(solo, "alice").by_default
