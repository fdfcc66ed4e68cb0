"""deploy/nats, run as it is. Flags move its listeners to free ports on loopback."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from relayd_sync.broker.connection import connect
from relayd_sync.broker.errors import BrokerError, BrokerRefused
from relayd_sync.broker.settings import BrokerLogin, BrokerSetting
from tests.broker.test_setting import check
from tests.support.nats import Broker
from tests.support.processes import Running, eventually, free_address, program

PREPARE = Path(__file__).parents[2] / "deploy/nats/prepare"


@pytest.fixture
def folder(tmp_path):
    program("openssl")
    made = tmp_path / "broker"
    done = Running([PREPARE, made, "127.0.0.1", "localhost"], {"PATH": os.environ["PATH"]}).finish()
    assert done.code == 0, done.err
    return made


def serve(machine, folder, address, *flags):
    host, port = address.split(":")
    with open(folder / "log", "ab") as log:
        argv = [program("nats-server"), "-a", host, "-p", port, *flags]
        return machine.spawn(argv, cwd=folder, stdout=log, stderr=log)


def setting_of(folder, *addresses):
    password, ca = ((folder / name).read_text().strip() for name in ("password", "ca.pem"))
    login = BrokerLogin(user="relayd", password=password, ca=ca)
    return BrokerSetting(tuple(f"tls://{each}" for each in addresses), login)


def retried(setting, work):
    """Servers take a moment to start, and to choose a leader."""

    async def attempt():
        with suppress(BrokerError):
            async with connect(setting) as connection:
                return await work(connection)

    return eventually(lambda: asyncio.run(attempt()), "the broker to answer", 90)


def test_one_server_carries_a_team(solo, folder):
    address = free_address()
    serve(solo, folder, address, "-c", "single.conf")
    setting = setting_of(folder, address)

    async def read_much(connection):
        """So much that the reader must tell the server to go on, which needs a permission."""
        await connection.ensure_stream("relayd-x", ["relayd.x"])
        for _ in range(8):
            await connection.publish("relayd.x", bytes(connection.max_payload))
        return await connection.read_stored("relayd-x", "relayd.x")

    assert len(retried(setting, read_much)) == 8
    with pytest.raises(BrokerRefused, match="does not trust"):
        check(setting.urls[0], user="relayd", password=setting.login.password)
    login = ("--ca", "ca.pem", "--user", "relayd", "--password-file", "password")
    assert solo.json("team", "broker", "set", *setting.urls, *login, cwd=folder)["state"] == "up"
    assert solo.run("team", "broker", "set", *setting.urls, *login, cwd=folder).err == ""

    async def trespass():
        async with connect(setting) as connection, connection.subscribe("other", print):
            raise await connection.wait_until_lost()

    with pytest.raises(BrokerRefused, match="does not let this user"):
        asyncio.run(trespass())


def test_a_server_may_ask_for_a_certificate(folder):
    files = {"cert": "server.pem", "key": "server-key.pem", "ca": "ca.pem"}
    paths = "".join(f'{kind}_file: "{folder / name}"\n' for kind, name in files.items())
    login = {kind: (folder / name).read_text() for kind, name in files.items()}
    with Broker(folder, config=f"tls {{\n{paths}verify: true\n}}") as broker:
        assert check(broker.url, **login).urls[0].startswith("tls://")
        with pytest.raises(BrokerRefused, match="TLS connection"):
            check(broker.url, ca=login["ca"])


def test_three_servers_outlive_any_one(solo, folder):
    addresses, routes = ([free_address() for _ in range(3)] for _ in range(2))
    setting = setting_of(folder, *addresses)

    def start(n):
        own = shutil.copytree(folder, folder.with_name(f"server-{n}"))
        flags = ("--name", f"s{n}", "--cluster", f"nats://{routes[n]}")
        others = ",".join(f"nats://{each}" for each in routes)
        return serve(solo, own, addresses[n], "-c", "cluster.conf", *flags, "--routes", others)

    async def store(connection):
        state = await connection.ensure_stream("relayd-x", ["relayd.x"])
        await connection.publish("relayd.x", b"kept")
        return state

    async def is_copied(connection):
        await store(connection)
        blocks = folder.with_name("server-2").rglob("*.blk")
        return any(b"kept" in each.read_bytes() for each in blocks if "relayd-x" in each.parts)

    first, _ = start(0), start(1)
    retried(setting, store)
    start(2)
    retried(setting, is_copied)
    first.kill()
    found = retried(setting, lambda connection: connection.read_stored("relayd-x", "relayd.x"))
    assert (found[0].seq, found[0].data) == (1, b"kept")
