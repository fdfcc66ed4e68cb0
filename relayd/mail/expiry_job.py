"""This module runs the daemon's job of telling senders when their mail expires unread."""

from relayd.daemon.runtime import Runtime
from relayd.mail.expiry import due_in_s, report_expired

_DEBOUNCE_S = 0.2


def start_expiry_reports(runtime: Runtime) -> None:
    store = runtime.store

    async def step() -> float | None:
        if (due := await store.read(due_in_s)) == 0:
            await store.write(report_expired)
        return due

    runtime.jobs.start("reporting expired mail", step, on=store.changed, gather_s=_DEBOUNCE_S)
