"""Mail is readable before its receipt is signed, and the receipt still always follows."""

import asyncio
from pathlib import Path

import pytest

from relayd.daemon.record import running_daemon
from relayd.store.node import Node
from relayd_sync.storage.async_store import AsyncStore, Notifier
from tests.support.patched import problems, restart_patched
from tests.support.processes import eventually

_DIES_BEFORE_RECEIPT = (
    "import os, relayd.mail.receipts as r; r._record_arrivals = lambda *_: os._exit(1)"
)
_FAILS_WHILE_FULL = """
import os, relayd.mail.receipts as r
record = r._record_arrivals
def fail(node, team):
    if os.path.exists(node.home / "full"):
        raise OSError(28, "No space left on device")
    record(node, team)
r._record_arrivals = fail
"""


@pytest.mark.quick
def test_deferred_work_has_a_later_commit_which_a_settled_read_waits_for(solo):
    def step(node):
        return node.setting("step", int, 0)

    def first(node):
        node.set_setting("step", 1)
        node.defer(lambda log: log.set_setting("step", 2))
        return step(node)

    async def run():
        store = AsyncStore(lambda: Node.open(solo.home), solo.home.bells)
        try:
            assert await store.write(first) == 1
            assert await store.read_settled(step) == 2
            assert store.changed.count == 2
            with pytest.raises(RuntimeError, match="StopIteration"):
                await store.read(lambda _: next(iter(())))
        finally:
            store.close()

    asyncio.run(run())


@pytest.mark.quick
def test_a_lazy_waiter_is_woken_after_the_others():
    async def run():
        changed, order = Notifier(), []

        async def wait(lazy):
            await changed.wait(0, lazy=lazy)
            order.append(lazy)

        waiting = asyncio.gather(wait(True), wait(False))
        await asyncio.sleep(0)
        changed.notify()
        await waiting
        await changed.wait(1, 0.001, lazy=True)
        return order

    assert asyncio.run(run()) == [False, True]


def test_a_receipt_follows_a_sync_a_crash_and_a_failed_write(fleet):
    near, far = fleet.line(near="alice", far="bob")

    def is_confirmed(message):
        return near.receipts(message) == {"bob": "replicated"}

    restart_patched(far, _DIES_BEFORE_RECEIPT)
    crashed = near.send("alice", "bob", "crash")
    eventually(lambda: not running_daemon(far.home), "the crash")
    assert far.bodies() == ["crash"] and not is_confirmed(crashed)
    far.run("sync")
    assert is_confirmed(crashed)

    (full := Path(far.home / "full")).touch()
    restart_patched(far, _FAILS_WHILE_FULL)
    failed = near.send("alice", "bob", "full")
    eventually(lambda: "confirming arrivals" in str(problems(far)), "the problem")
    full.unlink()
    eventually(lambda: is_confirmed(failed), "the receipt")

    restart_patched(far, "import relayd_sync.storage.async_store as s; s._DEFER_S = 1")
    far.run("sync")
    slow = near.send("alice", "bob", "slow")
    near.run("sync")
    assert is_confirmed(slow)
