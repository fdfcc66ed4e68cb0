import pytest

from tests.support.releases import RELEASES, released, working_tree


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    return released(request.param)


@pytest.fixture(scope="session")
def upgrade(tmp_path_factory):
    """The working tree, to install over a release."""
    return working_tree(tmp_path_factory.mktemp("upgrade"))
