"""What one command or request costs: CPU time, and the memory that it adds. Linux only."""

import os
import re
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from bench.timing import daemon_process
from relayd_cli import entry


class Cost(NamedTuple):
    cpu: float
    memory: int
    shown: int  # bytes of output


def _peak(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def _meter(pid):
    """Starts measuring a process. The result gives its CPU time and added memory since."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # the peak becomes the present size
    clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) returns
    cpu, memory = time.clock_gettime(clock), _peak(pid)
    return lambda: (time.clock_gettime(clock) - cpu, max(_peak(pid) - memory, 0))


def _filled(value, store):
    if isinstance(value, dict):
        return {name: _filled(each, store) for name, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, store) for each in value]
    return value.format_map(store) if isinstance(value, str) else value


def command_cost(line, store):
    """It runs in a fork of this process, so that starting Python is no part of the figure."""
    folder, arguments = store.machine.folder, _filled(line.split(), store)
    out, err, figures = folder / "out", folder / "err", folder / "figures"
    sys.stdout.flush()
    if not (child := os.fork()):
        code = 1
        try:
            os.setsid()
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(store.machine.env)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            for descriptor, path in ((1, out), (2, err)):
                os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
            sys.argv, spent = ["relayd", *arguments], _meter(os.getpid())
            code = entry._run()
            sys.stdout.flush()
            figures.write_text("{} {}".format(*spent()))
        finally:
            os._exit(code)
    assert os.waitpid(child, 0)[1] == 0, f"{line}: {err.read_text()}"
    cpu, memory = figures.read_text().split()
    return Cost(float(cpu), int(memory), out.stat().st_size)


@contextmanager
def request_costs(store):
    """Starts the store's daemon, and gives a function that measures a request to it."""
    machine = store.machine
    # With a fixed threshold glibc gives large blocks back, so one peak does not hide the next.
    machine.run("up", env={"MALLOC_MMAP_THRESHOLD_": "65536"})
    pid, link = daemon_process(machine).pid, machine.as_person("web", "--print-url").out.strip()
    site, socket = link.partition("/login")[0], httpx.HTTPTransport(uds=machine.home.api_socket)

    def cost(request):
        path, values = _filled(request.path, store), _filled(request.values, store)
        client, body = (pages, "data") if request.name[0].islower() else (api, "json")
        spent = _meter(pid)
        how = {"params" if request.method == "GET" else body: values}
        with client.stream(request.method, path, **how) as response:
            assert response.is_success, f"{request.name}: {response.read()}"
            is_endless = "event-stream" in response.headers.get("content-type", "")
            shown = len(next(response.iter_bytes()) if is_endless else response.read())
        return Cost(*spent(), shown)

    with ExitStack() as stack:
        stack.callback(machine.run, "down")
        api = stack.enter_context(httpx.Client(base_url="http://relayd", transport=socket))
        pages = stack.enter_context(
            httpx.Client(base_url=site, headers={"origin": site}, trust_env=False)
        )
        api.timeout = pages.timeout = None
        pages.get(link)
        yield cost
