import signal
from contextlib import suppress

import psutil
import pytest

from tests.support.processes import program
from tests.support.puppet import Puppet


def processes_under(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(folder.resolve())):
                found.append(process.pid)
    return found


@pytest.fixture
def user(fleet):
    """Whoever runs the demo, which must leave them nothing."""
    machine = fleet.machine("user", init=False)
    scratch = machine.folder / "tmp"
    scratch.mkdir()
    machine.env |= {"TMPDIR": str(scratch), "RELAYD_TEAM": "mine", "RELAYD_SEAT": "me"}
    yield machine
    assert processes_under(scratch) == []
    assert list(machine.folder.rglob("*")) == [scratch]


def read_until(demo, text):
    assert any(text in line for line in demo.stdout)


def test_the_demo_delivers_through_an_outage(user):
    shown = user.run("demo", env={"PATH": "/nowhere"}).out
    assert "Skipped: tmux" in shown
    print(shown)
    before, outage, after = shown.partition("The hub comes back")
    assert outage and " stored " in before and " read " in after
    assert "through hub" in after and "Both messages arrived" in after


def test_the_demo_shows_an_approved_peek_even_to_an_agent(user, fleet):
    program("tmux")
    agent = Puppet(fleet.machine("agent", init=False), env=user.env)
    shown = agent.run("demo").out
    print(shown)
    assert "Approved" in shown and "A stand-in for an agent" in shown
    assert "laptop$ relayd approve" in shown and "server$ relayd approve" not in shown


def test_ctrl_c_cleans_up(user):
    demo = user.start("demo")
    read_until(demo, b"Created the team")
    assert len(processes_under(user.folder / "tmp")) >= 3
    demo.kill(signal.SIGINT)
    ended = demo.finish()
    assert ended.code != 0 and "Both messages" not in ended.out and "Traceback" not in ended.err


def test_a_failure_is_reported_and_cleaned_up(user):
    demo = user.start("demo")
    read_until(demo, b"Joined shop as laptop")  # Before that, it would just make a new key.
    next(user.folder.glob("tmp/*/laptop/node.key")).unlink()
    ended = demo.finish()
    assert ended.code == 1 and "on laptop failed" in ended.err
