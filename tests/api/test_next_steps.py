"""An error's next step reaches an MCP agent in the words of its tools."""

import msgspec
import pytest

from relayd.common import next_steps
from relayd.control.wire import ControlReply
from relayd_api.mcp.server import _error_text
from relayd_auth.errors import BadInput

pytestmark = pytest.mark.quick


def test_only_actions_are_reworded_and_they_survive_the_trip_from_another_node():
    step = ("Did you mean 'add --takeover'? Name one with ", next_steps.PROJECT, ".")
    packed = msgspec.msgpack.encode(ControlReply(status=400, step=step))
    error = BadInput("No.", msgspec.msgpack.decode(packed, type=ControlReply).step)
    assert error.next_step == "Did you mean 'add --takeover'? Name one with --project."
    assert _error_text(error.with_cause("Line 1: No.")) == (
        "Line 1: No.\nDid you mean 'add --takeover'? Name one with project."
    )
