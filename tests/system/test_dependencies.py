"""Installs ignore constraints.txt, so pyproject.toml alone must name and bound what we use."""

import ast
import asyncio
import socket
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

import asyncssh
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from relayd_sync.transport.channel import SshChannel

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PROJECT["project"]["optional-dependencies"]
DECLARED = PROJECT["project"]["dependencies"] + EXTRAS["nats"] + EXTRAS["notify"]
REQUIRED = {canonicalize_name(r.name): r for r in map(Requirement, DECLARED)}
# Each library whose inner parts we use, with the underscored names among them.
PRIVATE = {"asyncssh": {"_transport"}, "detect-secrets": set(), "hypercorn": set()}
# Hermes's plugin runs inside Hermes, and checks its version before it uses these.
OF_HERMES = {"_agent_running", "_cli_ref", "_command_running", "_manager", "_pending_input"}
DOCUMENTED = {"_asdict", "_replace", "_fields", "_exit"}  # of named tuples, and os._exit


def source_nodes():
    for package in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        for file in (ROOT / package).rglob("*.py"):
            yield from ast.walk(ast.parse(file.read_text()))


def imported():
    for node in source_nodes():
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def test_every_library_that_is_imported_is_required_and_no_private_module_is():
    names = [name.split(".") for name in set(imported()) if not name.startswith("relayd")]
    names = [parts for parts in names if parts[0] != "_typeshed"]  # only mypy imports this
    libraries = {parts[0] for parts in names} - sys.stdlib_module_names
    provided = packages_distributions()
    assert {canonicalize_name(provided[each][0]) for each in libraries} <= set(REQUIRED)
    # CPython's `_socket` spares `send` and hooks the time that importing `socket` takes.
    assert [parts for parts in names if any(map(is_private, parts))] == [["_socket"]]


def test_no_private_name_is_used_but_those_listed():
    used, ours = set(), set()
    for node in source_nodes():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            ours.add(node.name)
        elif isinstance(node, ast.Attribute) and is_private(node.attr):
            used |= set() if ast.unparse(node.value) in ("self", "cls") else {node.attr}
    assert used - ours - DOCUMENTED <= OF_HERMES.union(*PRIVATE.values())


@pytest.mark.quick
def test_a_library_whose_inner_parts_we_use_is_held_to_the_tested_minor_release():
    for name in PRIVATE:
        tested = Version(version(name))
        assert f"{tested.major}.{tested.minor + 1}" not in REQUIRED[name].specifier, name


@pytest.mark.quick
def test_a_channel_sees_what_asyncssh_has_yet_to_send():
    class Server(asyncssh.SSHServer):
        def begin_auth(self, username):
            return False

        def connection_requested(self, *where):
            return asyncssh.SSHTCPSession()

    async def unsent_after_a_large_write():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            ours, (theirs, _) = socket.create_connection(listener.getsockname()), listener.accept()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        key = asyncssh.generate_private_key("ssh-ed25519")
        no_files = {"known_hosts": None, "client_keys": None, "config": None, "agent_path": None}
        server, client = await asyncio.gather(
            asyncssh.run_server(theirs, server_factory=Server, server_host_keys=[key], config=None),
            asyncssh.run_client(ours, username="test", **no_files),
        )
        async with server, client:
            channel = SshChannel(*await client.open_connection("relayd", 1))
            channel.write(bytes(1_500_000))
            return channel._unsent_bytes()

    assert asyncio.run(unsent_after_a_large_write()) > 0
