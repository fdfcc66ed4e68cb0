"""Each test here runs again, alone, in namespaces of its own."""

import os
from contextlib import suppress

import pytest

from tests.support.agents import INSIDE, Desk, rerun_isolated


def pytest_pyfunc_call(pyfuncitem):
    if "desk_at" not in pyfuncitem.fixturenames or os.environ.get(INSIDE):
        return None
    rerun_isolated(pyfuncitem)
    return True


@pytest.fixture
def desk_at(fleet):
    """Makes a machine ready for agents. A failed test shows their screens."""
    made = []

    def make(machine, profile=None):
        made.append(Desk(machine, profile))
        return made[-1]

    yield make
    for desk in made:
        for agent in desk.agents:
            with suppress(AssertionError):
                print("\n".join(filter(str.strip, agent.screen().splitlines())))
        with suppress(FileNotFoundError), open(desk.machine.home.daemon_log) as log:
            print(log.read()[-2000:], desk.machine.run("status", code=None).out)
    for desk in made:
        desk.tmux.close()


@pytest.fixture
def desks(fleet, desk_at):
    """Makes linked nodes of the team `shop`, each set up once. The first has the seat `script`."""

    def make(*names, config="", profile=None):
        made = [desk_at(fleet.machine(name), profile) for name in names]
        for desk in made:
            desk.write(".relayd/config.toml", config)
            if desk is not made[0]:
                desk.machine.join(made[0].machine)
            desk.machine.run("team", "create", "shop", "--project", desk.project)
            desk.machine.run("setup", "--apply", *(profile.setup_options if profile else ()))
            desk.machine.run("up")
        made[0].machine.run("seat", "add", "script")
        return made

    return make
