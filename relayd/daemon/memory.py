"""This module brings the daemon back to its usual size after heavy work."""

from relayd.daemon.runtime import Runtime
from relayd.system.allocator import return_free_memory

RELEASE_EVERY_S = 5.0


def schedule_memory_release(runtime: Runtime) -> None:
    async def release() -> None:
        await runtime.store.shrink_cache()
        return_free_memory()

    runtime.jobs.every(RELEASE_EVERY_S, "releasing memory", release)
