"""An old node, which knows nothing of brokers, in a team with a node that has only a broker."""

import pytest

from tests.support.nats import Broker
from tests.support.processes import eventually
from tests.support.releases import machine_running
from tests.support.tmux import Tmux

pytestmark = pytest.mark.long


def test_mail_receipts_and_signals_cross_the_gateway_both_ways(fleet, release, tmp_path):
    gateway, far = fleet.machine("gateway"), fleet.machine("far")
    old = machine_running(fleet, "old", release)
    with Broker(tmp_path / "broker") as broker:
        gateway.run("team", "create", "shop")
        old.join(gateway)
        broker.set_on(gateway)
        far.run("team", "join", gateway.run("team", "invite").out.strip(), "--broker", broker.url)
        for machine in (old, far):
            machine.run("seat", "add", machine.name)
        for here, there in ((old, far), (far, old)):
            eventually(lambda a=here, b=there: b.name in a.seats(), "the seat")
            sent, done = here.send(here.name, there.name, "hello"), {there.name: "replicated"}
            eventually(lambda a=here, m=sent, d=done: a.receipts(m) == d, "the receipt")
        assert old.bodies() == far.bodies() == ["hello", "hello"]

        for here, there in ((old, far), (far, old)):
            with Tmux(there) as tmux:
                there.run("seat", "claim", there.name, "--pid", str(tmux.agent().pid))
                there.run("policy", "add", "allow", "--op", "peek", "--from", f"*@{here.name}")
                eventually(lambda a=here, b=there: a.seats()[b.name]["presence"], "its presence")
                asking = here.run("peek", there.name, "--as", here.name)
                assert "for shortcuts" in asking.out
        (advice,) = far.json("status")["advice"]
        assert advice["what"].startswith("While gateway is away, far is cut off from old")
