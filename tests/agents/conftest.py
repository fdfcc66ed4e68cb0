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
    desks = []

    def make(machine):
        desks.append(Desk(machine))
        return desks[-1]

    yield make
    for desk in desks:
        for agent in desk.agents:
            with suppress(AssertionError):
                print("\n".join(filter(str.strip, agent.screen().splitlines())))
        with suppress(FileNotFoundError), open(desk.machine.home.daemon_log) as log:
            print(log.read()[-2000:])
