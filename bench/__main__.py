"""Runs the measurements in a namespace with only loopback, and prints a Markdown table."""

import os
import platform
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib import import_module

from tests.support.fleet import Fleet

# Each is a module with `measure(fleet)`, which yields rows: the work, its figure, its yardstick.
MEASUREMENTS = (
    "latency",
    "send_profile",
    "peek",
    "files",
    "catchup",
    "memory",
    "imports",
    "scale",
    "tasks",
    "fleets",
    "broker",
    "wakes",
    "prompts",
    "context",
    "rooms",
    "threads",
    "growth",
    "soak",
)
_INSIDE = "RELAYD_BENCH_IN_NAMESPACE"


def main():
    chosen = sys.argv[1:] or MEASUREMENTS
    if unknown := set(chosen) - set(MEASUREMENTS):
        sys.exit(f"No such measurement: {', '.join(unknown)}. There are: {', '.join(MEASUREMENTS)}")
    if _INSIDE not in os.environ:
        # hcom's defaults name public brokers. With the PID namespace, nothing outlives the run.
        unshare = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        unshare += ["--map-current-user", "--keep-caps"] if os.geteuid() else []
        reaper = ["sh", "-c", '"$@"; exit', "sh"]
        again = [*unshare, *reaper, sys.executable, "-m", "bench", *chosen]
        os.execvpe("unshare", again, os.environ | {_INSIDE: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | relayd | Beside |\n|---|---|---|", flush=True)
    for name in chosen:
        with (
            tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as folder,
            closing(Fleet(folder)) as fleet,
        ):
            for row in import_module(f"bench.{name}").measure(fleet):
                print(f"| {' | '.join(row)} |", flush=True)


main()
