import pytest

from tests.support.processes import eventually


@pytest.mark.parametrize("carrier", ["tcp", "command"])
def test_mail_and_receipts_cross_a_middle_node_both_ways(fleet, carrier):
    a, _, c = fleet.line(carrier, a="alice", b="bob", c="carol")
    question = a.send("alice", "carol", "ready?")
    c.run("wait", "--as", "carol", "--timeout", "30")
    assert [message["body"] for message in c.json("inbox", "--as", "carol")] == ["ready?"]
    c.send("carol", "alice", "yes", "--reply-to", question)
    a.run("wait", "--as", "alice", "--timeout", "30")
    assert [message["body"] for message in a.json("thread", question)] == ["ready?", "yes"]
    eventually(lambda: a.receipts(question) == {"carol": "read"})
