"""A peek across one link, less the time that tmux itself takes."""

from bench.timing import command, medians, ms
from relayd_api.client import Client
from tests.support.processes import program
from tests.support.tmux import Tmux

GOAL_S = 0.025


def measure(fleet):
    near, far = fleet.line(near="alice", far="bob")
    far.run("policy", "add", "allow", "--op", "peek", "--from", "alice@near")
    with Tmux(far) as tmux, Client(near.home) as client:
        bob, alice = tmux.agent(), client.team("shop", "alice")
        far.run("seat", "claim", "bob", "--pid", str(bob.pid))
        assert "for shortcuts" in alice.peek("bob").text
        capture = [program("tmux"), "-S", tmux.socket, "capture-pane", "-pe", "-t", bob.pane]
        ours, bare = medians([lambda: alice.peek("bob"), command(capture, far.env)])
    yield (
        "peek across one TCP link, through the HTTP client",
        ms(ours),
        f"`tmux capture-pane` {ms(bare)}: {ms(ours - bare)} more; the goal is {ms(GOAL_S)}",
    )
