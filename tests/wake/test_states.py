import pytest

from relayd.wake.notices import CONFIRM_TIMEOUT_MS
from relayd.wake.states import Observation, state_of

pytestmark = pytest.mark.quick

READY = Observation(due=True, reachable=True, ready=True)


@pytest.mark.parametrize(
    ("change", "action"),
    [
        ({}, "deliver"),
        ({"due": False}, "wait"),
        ({"reachable": False}, "wait"),
        ({"ready": False}, "wait"),
        ({"in_flight": True}, "wait"),
        ({"in_flight": True, "sent_ms_ago": 10 * CONFIRM_TIMEOUT_MS}, "wait"),  # a long turn
        ({"in_flight": True, "idle_ms": CONFIRM_TIMEOUT_MS}, "lapse"),
        ({"in_flight": True, "idle_ms": -CONFIRM_TIMEOUT_MS}, "lapse"),  # the clock was set back
        ({"in_flight": True, "idle_ms": CONFIRM_TIMEOUT_MS, "taken": True}, "confirm"),
        ({"idle_ms": CONFIRM_TIMEOUT_MS}, "deliver"),  # the last notice has lapsed
        ({"gone": True, "taken": True}, "end binding"),
    ],
)
def test_a_notice_goes_only_to_a_ready_agent_with_none_in_flight(change, action):
    assert state_of(READY._replace(**change)).action == action
