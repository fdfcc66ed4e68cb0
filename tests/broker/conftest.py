import pytest

from tests.support.nats import Broker


@pytest.fixture
def broker(tmp_path):
    """One nats-server of the test's own, which it may kill or wipe. It starts in a moment."""
    with Broker(tmp_path / "broker") as started:
        yield started
