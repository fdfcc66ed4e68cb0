"""Where the time of an HTTP send goes, from timestamps at each step in both daemons."""

import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from bench.latency import over_openssh
from bench.stores import newest_message, prose
from bench.timing import time_to_visible
from relayd.daemon.record import running_daemon
from relayd_api.client import Client
from tests.support.processes import eventually

# Each step, with the node and the mark at which it ends.
STEPS = (
    ("the client, and reading its request", "near", "request"),
    ("routing, up to the store's job", "near", "job"),
    ("checking the caller and recipients, signing, inserting", "near", "sent"),
    ("the sender's durable commit", "near", "committed"),
    ("reading the event back, and framing it", "near", "written"),
    ("SSH, up to the frame", "far", "read"),
    ("checking the signature, up to the store's job", "far", "job"),
    ("inserting", "far", "stored"),
    ("the receiver's durable commit", "far", "committed"),
)


def start_traced(machine):
    """Replace its daemon, and return the file of its marks."""
    machine.run("down")
    marks = machine.folder / "trace"
    env = {"SEND_TRACE": str(marks), "PYTHONPATH": str(Path(__file__).parents[1])}
    machine.spawn([sys.executable, "-m", "bench.traced_daemon", "daemon"], env)
    eventually(lambda: running_daemon(machine.home), "the traced daemon")
    return marks


def read_marks(path):
    lines = map(str.split, path.read_text().splitlines())
    return sorted((float(at), float(cpu), mark) for mark, at, cpu in lines)


def steps_of(began, marks):
    """For each step of one send, its time, and its daemon's CPU time if it stays in one."""
    ends = [(began, 0.0, None)]
    for _, node, wanted in STEPS:
        at, cpu, _ = next(m for m in marks[node] if m[2] == wanted and m[0] > ends[-1][0])
        ends.append((at, cpu, node))
    return [(b[0] - a[0], b[1] - a[1] if a[2] == b[2] else None) for a, b in pairwise(ends)]


def profile(carrier, near, far):
    files = {"near": start_traced(near), "far": start_traced(far)}
    near.run("sync"), far.run("sync")
    starts, body = [], prose()
    with far.open() as node, Client(near.home) as client:
        alice = client.team("shop", "alice")

        def send():
            starts.append(time.perf_counter())
            alice.send("bob", body)

        whole = median(time_to_visible(send, lambda: newest_message(node)))
    far.run("down"), near.run("down")
    marks = {name: read_marks(path) for name, path in files.items()}
    columns = zip(*(steps_of(began, marks) for began in starts), strict=True)
    for (step, *_), column in zip(STEPS, columns, strict=True):
        times, cpu = zip(*column, strict=True)
        beside = "" if cpu[0] is None else f"{median(cpu) * 1000:.2f} ms of CPU"
        yield f"{carrier}: {step}", f"{median(times) * 1000:.2f} ms", beside
    yield f"{carrier}: all, until it is seen", f"{whole * 1000:.2f} ms", ""


def measure(fleet):
    yield from profile("TCP", *fleet.line(near="alice", far="bob"))
    yield from profile("OpenSSH", *over_openssh(fleet))
