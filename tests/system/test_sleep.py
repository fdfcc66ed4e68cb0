"""A sleep is simulated by moving the clock that counts it, and no other."""

import asyncio
from types import SimpleNamespace

import pytest

from relayd.control import approvals
from relayd.system.clock import seconds_since_boot
from relayd_auth.errors import NotFound

pytestmark = pytest.mark.quick


def test_a_request_that_expired_during_a_sleep_cannot_be_approved(monkeypatch):
    async def main():
        held = approvals.ApprovalQueue()
        entry = SimpleNamespace(request="ab", op="stop", team="t", sender="a", target="b", text="")
        answer = held.hold(entry, "a", 60)
        assert len(held.waiting()) == 1
        monkeypatch.setattr(approvals, "seconds_since_boot", lambda: seconds_since_boot() + 3600)
        with pytest.raises(NotFound):
            held.answer("ab", approved=True)
        assert not answer.done()

    asyncio.run(main())
