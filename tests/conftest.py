import pytest
from hypothesis import settings

from tests.support.fleet import Fleet
from tests.support.wheel import install_wheel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RELAYD_HOME", str(tmp_path / "home" / ".relayd"))


@pytest.fixture
def fleet(tmp_path):
    made = Fleet(tmp_path)
    yield made
    made.close()


@pytest.fixture
def solo(fleet):
    """One node with no daemon: the team `shop`, with the seats `alice` and `bob`."""
    from relayd.seats.manage import add_seat
    from relayd.teams.membership import create_team

    machine = fleet.machine("solo")
    with machine.open() as node:
        team, _ = create_team(node, "shop")
        for name in ("alice", "bob"):
            add_seat(team, name)
    return machine


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The command of the wheel, installed outside the checkout."""
    return install_wheel(tmp_path_factory.mktemp("wheel"))
