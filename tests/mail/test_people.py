"""Writing to a person who has not used relayd yet."""

import pytest

from relayd.mail.sending import Draft, send
from relayd.seats.caller import Caller, identify, user_name
from relayd_auth.errors import NotFound
from tests.support.processes import eventually


def test_a_person_gets_mail_before_they_have_sent_any(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    here, there = f"{user_name()}@server", f"{user_name()}@laptop"
    with server.open() as node:

        def write(to):
            return send(identify(node, Caller(seat="bob")), Draft(to=to, body="It is done"))

        for mistyped in ("nobody-here@laptop", "nobody-here@server", f"{user_name()}@lapdog"):
            with pytest.raises(NotFound):
                write(mistyped)
        sent = write(f"{here}, {there}")
    assert sent.to == [here, there]
    assert len([each for each in sent.warnings if "No person has used laptop" in each]) == 1
    eventually(lambda: there in server.run("seat", "list").out)
    for machine in (laptop, server):
        assert "It is done" in machine.as_person("inbox").out


def test_a_person_who_creates_a_team_is_listed_in_it(fleet):
    machine = fleet.machine("laptop")
    machine.as_person("team", "create", "shop")
    assert f"{user_name()}@laptop" in machine.run("seat", "list").out
