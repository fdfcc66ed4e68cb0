import pytest

from relayd.teams.directory import find_team


@pytest.fixture
def team(solo):
    with solo.open() as node:
        yield find_team(node, "shop")
