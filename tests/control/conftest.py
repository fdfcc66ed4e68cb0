import pytest

from tests.support.control import Site
from tests.support.fleet import Fleet


@pytest.fixture(scope="module")
def shared_fleet(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("fleet"))
    yield fleet
    fleet.close()


@pytest.fixture(scope="module")
def _desk(shared_fleet):
    site = Site(shared_fleet.machine("desk"))
    site.project = site.machine.folder / "shop"
    site.project.mkdir()
    site.run("team", "create", "shop", "--project", site.project)
    site.run("seat", "add", "boss")
    site.run("up")
    with site.tmux:
        yield site


@pytest.fixture
def desk(_desk):
    """A node that a module shares, with no rules yet. A script acts there as `boss`."""
    _desk.forget_rules()
    _desk.machine.env["RELAYD_SEAT"] = "boss"
    return _desk
