"""A released node gives no lists over its link, so only a person's own SSH can read them."""

from pathlib import Path

import pytest

from tests.support.control import reaches
from tests.support.puppet import Puppet
from tests.support.releases import machine_running
from tests.support.sshd import Sshd

pytestmark = pytest.mark.long


def test_a_person_reads_them_over_ssh_and_an_agent_hears_why_not(fleet, release):
    laptop, old = fleet.machine("laptop"), machine_running(fleet, "server", release)
    Path(old.home.config).write_text('[agent.own]\nargv = ["sh"]\n')
    laptop.run("team", "create", "shop")
    sshd = Sshd(old, "echo Welcome")
    laptop.run("peer", "add", "server", "--ssh", sshd.ssh, "--remote-relayd", old.command[0])
    reaches(laptop, old)
    assert "own" in {each["name"] for each in laptop.json("agents", "--node", "server")}

    agent = Puppet(laptop)
    agent.run("seat", "claim", "lead")
    refused = agent.run("agents", "--node", "server", code=2)
    assert "relayd peer upgrade server" in refused.err
