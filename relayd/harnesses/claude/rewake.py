"""This module holds Claude Code's fallback: a hook that waits on a named pipe, and wakes the
session by exiting.
"""

import os
from contextlib import suppress

from relayd.common.home import Home
from relayd.seats.bindings import Binding
from relayd.wake import transcripts
from relayd.wake.route import DeliveryResult, RouteProbe, WakeRoute


def pipe_path(home: Home, generation: int) -> str:
    return os.path.join(home / "rewake", str(generation))


def _open(home: Home, binding: Binding) -> int:
    """Fails unless the hook is there to read."""
    return os.open(pipe_path(home, binding.generation), os.O_WRONLY | os.O_NONBLOCK)


class ClaudeRewake(WakeRoute):
    name = "claude-rewake"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        try:
            os.close(_open(home, binding))
        except FileNotFoundError:
            return None
        except OSError:
            fix = "Give the agent any prompt; the hook is armed again at the end of that turn."
            return RouteProbe(usable=False, evidence="its waiting hook has expired", fix=fix)
        return RouteProbe(usable=True, evidence="its hook is armed and waiting")

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        try:
            with open(_open(home, binding), "wb") as pipe:
                pipe.write(f"{text}\n".encode())
        except OSError:
            return DeliveryResult("held", "its waiting hook has just ended")
        with suppress(FileNotFoundError):  # it is spent, which is no fault
            os.unlink(pipe_path(home, binding.generation))
        return DeliveryResult("sent")

    def was_taken(self, home: Home, binding: Binding, mark: str) -> bool:
        # Claude Code drops wakes past a limit of its own, so the hook's exit proves nothing.
        return transcripts.contains_mark(binding, mark)
