"""What MCP costs in memory, and which packages the daemon's memory goes to."""

import json
import os
import subprocess
import sys

import psutil

from bench.timing import daemon_process, megabytes

_SHOWN_BYTES = 800_000
# Loads what a daemon does, and charges each growth to the package whose module is running.
_PROFILE = """
import collections, importlib.machinery as machinery, json, os, sys
sizes, running, last = collections.Counter(), ["Python itself"], 0

def charge():
    global last
    with open("/proc/self/statm") as file:
        now = int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    sizes[running[-1]] += now - last
    last = now

def charged(load):
    def run(loader, module):
        charge()
        name = loader.name.split(".")[0]
        running.append("the standard library" if name in sys.stdlib_module_names else name)
        try:
            return load(loader, module)
        finally:
            charge()
            running.pop()
    return run

files, extensions = machinery.SourceFileLoader, machinery.ExtensionFileLoader
files.exec_module = charged(files.exec_module)
extensions.create_module = charged(extensions.create_module)
sys.modules["httpx._main"] = None
import relayd_cli.root, relayd_cli.daemon, relayd_api.ipc.mcp_session as session
session._load_sdk()
print(json.dumps(sizes.most_common()))
"""


def by_package(total):
    sizes = json.loads(subprocess.check_output([sys.executable, "-c", _PROFILE]))
    parts = [(name, size) for name, size in sizes if size >= _SHOWN_BYTES]
    parts.append(("smaller packages", sum(size for _, size in sizes if size < _SHOWN_BYTES)))
    parts.append(("threads, connections and the session", total - sum(s for _, s in sizes)))
    return ", ".join(f"{name} {size / 1e6:.1f}" for name, size in parts)


def measure(fleet):
    (machine,) = fleet.line(solo="bob")
    machine.run("up")
    daemon = daemon_process(machine)
    before, pipe = daemon.memory_info().rss, machine.start("mcp")
    client = {"name": "bench", "version": "0"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ):
        pipe.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        pipe.stdin.flush()
        assert "id" not in message or "result" in json.loads(pipe.stdout.readline())
    ours = (p for p in psutil.process_iter(["name", "cmdline"]) if p.info["name"] == "relayd")
    (process,) = (p for p in ours if "mcp" in p.info["cmdline"] and os.getpgid(p.pid) == pipe.group)
    yield "`relayd mcp`: memory", megabytes(process.memory_info().rss), ""
    after = daemon.memory_info().rss
    yield "daemon with MCP loaded: memory", megabytes(after), f"{megabytes(before)} before"
    yield "that memory by package, in MB", by_package(after), ""
