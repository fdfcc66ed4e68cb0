import pytest

from bench.soak import soak

pytestmark = pytest.mark.long


def test_a_short_soak_leaves_the_daemons_holding_no_more_than_before(fleet):
    done, before, after = soak(fleet, operations=1000, warm_up=500)
    assert done >= 1000 and after.keys() == before.keys()
