"""Two machines in network namespaces of their own, and the cable between them.

Every interface and rule is made inside those namespaces, so the real network is never touched.
"""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.fleet import Machine
from tests.support.processes import program, require_linux, unavailable


def as_root(name, *arguments):
    """Run a program that needs privileges, which root in a container may lack too."""
    require_linux(name)
    if os.geteuid() != 0:
        unavailable(f"{name} needs root")
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    if done.returncode and "permi" in done.stderr.lower():
        unavailable(f"{name} is not permitted here: {done.stderr}")
    assert done.returncode == 0, f"{name} {arguments}: {done.stderr}"
    return done.stdout


class Host(Machine):
    """A machine whose programs all run in its namespace."""

    def __init__(self, folder, name, ip):
        super().__init__(folder, name)
        self.namespace = f"relayd-test-{os.getpid()}-{os.urandom(4).hex()}"
        self.ip = ip
        self.address = f"{ip}:7422"

    def spawn(self, argv, *more, **how):
        return super().spawn([program("ip"), "netns", "exec", self.namespace, *argv], *more, **how)

    def configure(self, command):
        as_root("ip", "-n", self.namespace, *command.split())

    def nft(self, *arguments):
        return as_root("ip", "netns", "exec", self.namespace, program("nft"), *arguments)


class Network:
    def __init__(self, laptop, server):
        self.laptop, self.server = self.hosts = laptop, server

    @contextmanager
    def dropping(self, percent):
        """Lose packets both ways. They go on arrival, so that their sender sees no error."""
        chance = f"numgen random mod 100 < {percent}" if percent < 100 else ""
        for host in self.hosts:
            host.nft(
                "add table ip faults;"
                "add chain ip faults arriving { type filter hook input priority 0; };"
                f"add rule ip faults arriving iifname cable {chance} counter drop"
            )
        try:
            yield
        finally:
            for host in self.hosts:
                host.nft("delete table ip faults")

    def dropped(self):
        """How many packets the current `dropping` has lost."""
        return sum(
            step["counter"]["packets"]
            for host in self.hosts
            for entry in json.loads(host.nft("--json", "list table ip faults"))["nftables"]
            for step in entry.get("rule", {}).get("expr", ())
            if "counter" in step
        )


@contextmanager
def network(folder):
    laptop = Host(folder / "laptop", "laptop", "192.0.2.1")
    server = Host(folder / "server", "server", "192.0.2.2")
    with ExitStack() as cleanup:
        for host in (laptop, server):
            as_root("ip", "netns", "add", host.namespace)
            cleanup.callback(as_root, "ip", "netns", "delete", host.namespace)
            cleanup.callback(host.close)
        laptop.configure(f"link add cable type veth peer name cable netns {server.namespace}")
        for host in (laptop, server):
            host.configure(f"address add {host.ip}/24 dev cable")
            # Otherwise veth passes up to 64 KiB as one packet, and few are lost.
            host.configure("link set cable gso_max_segs 1 up")
            host.configure("link set lo up")
        yield Network(laptop, server)
