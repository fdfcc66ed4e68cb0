"""This module runs the `Prompt` hook, which waits beside an agent's dialog for a person's answer.

It prints nothing but what the daemon gave it, so no failure allows anything.
"""

import os
import time
from contextlib import closing, suppress

from relayd.common.command_protocol import is_result, read_frame
from relayd.common.home import Home
from relayd_cli.ipc.client import connect

_RETRY_S = 0.5


def await_answer(home: Home, harness: str, given: bytes) -> None:
    """Ask each daemon in turn, so that the prompt is listed again after a restart."""
    parent = os.getppid()
    request = {
        "harness": harness,
        "input": given,
        "key": os.urandom(16).hex(),
        "since_ms": int(time.time() * 1000),
    }
    while os.getppid() == parent:
        with suppress(OSError), closing(connect("prompt", request, None)) as daemon:
            while not is_result(
                output := read_frame(daemon.recv), lambda mark: request.update(mark=mark)
            ):
                pass
            if output:
                print(output, flush=True)
            if output is not None:
                return
        if "mark" not in request:
            from relayd_cli.ipc.prompt_work import find_dialog_here

            request["mark"] = find_dialog_here(home, request)
            if request["mark"] is None:
                return
        time.sleep(_RETRY_S)
