"""This module lets `relayd mcp` seat an agent whose own hooks wait for its first prompt."""

import json
import os
import sys

from relayd_cli.ipc.client import describe_process


def run_start_hook() -> None:
    """Run SessionStart for the harness that RELAYD_START_HOOK names, if it names one."""
    harness = os.environ.get("RELAYD_START_HOOK")
    if harness and (conversation := describe_process()["conversations"].get(harness)):
        import subprocess

        # In a process of its own, so that the pipe stays small and its stdout stays clean.
        subprocess.run(
            [sys.executable, "-P", "-m", "relayd_cli", "hook", harness, "SessionStart"],
            input=json.dumps({"session_id": conversation}).encode(),
            stdout=subprocess.DEVNULL,
        )
