"""Real nats-servers on loopback: one, or a cluster of three."""

import json
import shutil
import socket
import urllib.request
from contextlib import suppress
from pathlib import Path

from relayd_sync.broker.settings import BrokerSetting, save_broker
from tests.support.processes import Running, eventually, free_address, program


class NatsServer:
    """`config` is added to the server's file, and `jetstream` to that block of it."""

    def __init__(self, folder, config="", jetstream=""):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.store = self.folder / "store"
        self.address, self.monitor = free_address(), free_address()
        self.url = f"nats://{self.address}"
        self.config, self.jetstream = config, jetstream
        self._running = None

    def start(self):
        file = self.folder / "nats.conf"
        file.write_text(
            f'server_name: "{self.folder.name}"\nlisten: "{self.address}"\nhttp: "{self.monitor}"\n'
            f'jetstream {{\nstore_dir: "{self.store}"\n{self.jetstream}\n}}\n{self.config}\n'
        )
        with open(self.folder / "log", "ab") as log:
            argv = [program("nats-server"), "-c", file]
            self._running = Running(argv, {}, self.folder, stdout=log, stderr=log)
        try:
            eventually(self._listens, "nats-server to listen")
        except AssertionError as error:
            error.add_note((self.folder / "log").read_text())
            raise
        return self

    def kill(self):
        if self._running:
            self._running.kill()
            self._running.finish()
            self._running = None
            eventually(lambda: not self._listens(), "nats-server to end")

    def wipe(self):
        """Start again with an empty disk."""
        self.kill()
        shutil.rmtree(self.store)
        self.start()

    def stats(self, page="varz"):
        """A monitoring page, such as `varz`, `connz` or `jsz?streams=true`."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.monitor}/{page}", timeout=10) as answer:
            return json.load(answer)

    def _listens(self):
        host, port = self.address.split(":")
        with suppress(OSError), socket.create_connection((host, port), 1):
            return True
        return False


class Broker:
    """Use it in a `with`. `url` names every server, as `team broker set` takes it."""

    def __init__(self, folder, size=1, **how):
        self.servers = [NatsServer(Path(folder) / f"nats-{n}", **how) for n in range(size)]
        self.setting = BrokerSetting(tuple(server.url for server in self.servers))
        self.url = ",".join(self.setting.urls)
        if size > 1:
            ports = [free_address() for _ in self.servers]
            routes = json.dumps([f"nats://{each}" for each in ports])
            for server, own in zip(self.servers, ports, strict=True):
                server.config += f'\ncluster {{ name: test, listen: "{own}", routes: {routes} }}'

    def __enter__(self):
        try:
            for server in self.servers:
                server.start()
            if len(self.servers) > 1:
                eventually(self._has_formed, "the cluster to choose a leader", 60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()

    def set_on(self, *machines):
        """Save this broker for every team of these nodes, with no command."""
        for machine in machines:
            with machine.open() as node:
                for team in node.readers():
                    save_broker(node, team, self.setting)

    def stored_bytes(self):
        """Everything on the servers' disks."""
        files = (file for server in self.servers for file in server.store.rglob("*"))
        return b"".join(file.read_bytes() for file in files if file.is_file())

    def _has_formed(self):
        views = [server.stats("jsz").get("meta_cluster", {}) for server in self.servers]
        followers = [each for view in views for each in view.get("replicas") or ()]
        current = sum(each["current"] for each in followers)
        return all(view.get("leader") for view in views) and current >= len(views) - 1
