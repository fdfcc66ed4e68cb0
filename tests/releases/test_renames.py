from tests.support.processes import eventually
from tests.support.releases import machine_running, released


def test_an_old_node_exchanges_mail_with_a_renamed_seat_on_a_renamed_node(fleet):
    (new,) = fleet.line(new="alice")
    old = machine_running(fleet, "old", released("0.1.0"))
    old.join(new)
    old.run("seat", "add", "bob")
    old.run("up")
    new.run("seat", "rename", "alice", "lead")
    new.run("node", "rename", "desk")
    eventually(lambda: "bob" in new.seats(), "the old node's seat")
    new.send("lead", "bob", "question")
    (asked,) = eventually(lambda: old.json("inbox", "--as", "bob"), "the question")
    answer = old.json("send", f"{asked['from']}@{asked['node']}", "answer", "--as", "bob")["id"]
    (got,) = eventually(lambda: new.json("inbox", "--as", "lead"), "the answer")
    assert (got["body"], got["to"]) == ("answer", ["lead"])
    eventually(lambda: old.json("receipts", answer)[0]["state"] == "read", "the receipt")
