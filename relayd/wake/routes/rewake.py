"""Claude Code's fallback: a hook that waits on a named pipe, and wakes the session by exiting."""

import os
from contextlib import suppress

from relayd.home import Home
from relayd.seats.bindings import Binding
from relayd.wake import transcripts
from relayd.wake.route import Handed, Probe, Route


def pipe_path(home: Home, generation: int) -> str:
    return os.path.join(home / "rewake", str(generation))


def _open(home: Home, binding: Binding) -> int:
    """Fails unless the hook is there to read."""
    return os.open(pipe_path(home, binding.generation), os.O_WRONLY | os.O_NONBLOCK)


class ClaudeRewake(Route):
    name = "claude-rewake"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> Probe | None:
        if binding.harness != "claude":
            return None
        try:
            os.close(_open(home, binding))
        except FileNotFoundError:
            return None
        except OSError:
            fix = "Give the agent any prompt; the hook is armed again at the end of that turn."
            return Probe(usable=False, evidence="its waiting hook has expired", fix=fix)
        return Probe(usable=True, evidence="its hook is armed and waiting")

    def deliver(self, home: Home, binding: Binding, text: str) -> Handed:
        try:
            with open(_open(home, binding), "wb") as pipe:
                pipe.write(f"{text}\n".encode())
        except OSError:
            return Handed("held", "its waiting hook has just ended")
        with suppress(FileNotFoundError):  # it is spent, which is no fault
            os.unlink(pipe_path(home, binding.generation))
        return Handed("sent")

    def took(self, home: Home, binding: Binding, mark: str) -> bool:
        # Claude Code drops wakes past a limit of its own, so the hook's exit proves nothing.
        return transcripts.took(binding, mark)
