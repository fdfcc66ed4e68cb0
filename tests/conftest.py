from contextlib import nullcontext

import pytest
from hypothesis import settings

from tests.support.fleet import Fleet
from tests.support.quick import only_python
from tests.support.wheel import install_wheel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests marked `quick`")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        others = [item for item in items if not item.get_closest_marker("quick")]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item.get_closest_marker("quick")]
    # A run that ends with short tests leaves no worker idle. Files stay whole for their fixtures.
    long_files = {item.path for item in items if item.get_closest_marker("long")}
    items.sort(key=lambda item: item.path not in long_files)


@pytest.fixture(scope="session", autouse=True)
def programs_of_the_run(request):
    """Hides system programs from shared fixtures too, when no slow test will use them."""
    with only_python() if request.config.getoption("quick") else nullcontext():
        yield


@pytest.fixture(autouse=True)
def programs_of_the_test(request):
    with only_python() if request.node.get_closest_marker("quick") else nullcontext():
        yield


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
    from relayd.access.membership import create_team
    from relayd.seats.manage import add_seat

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
