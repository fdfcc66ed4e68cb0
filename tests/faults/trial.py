"""Two linked nodes, and the account of what they were asked to send."""

import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

from relayd.access.membership import admit, create_team, record_pending_team
from relayd.daemon.record import running_daemon
from relayd.mail.messages import history
from relayd.mail.sending import Draft, send_all
from relayd.seats.caller import Caller, identify
from relayd.seats.manage import add_seat
from relayd.store.node import Node
from relayd.teams.directory import find_team
from relayd_sync.links.report import read_report
from relayd_sync.transport.dials import Dial, save_dial
from tests.support.network import as_root, network
from tests.support.processes import eventually
from tests.support.sshd import Sshd

PATIENCE_S = 180


@dataclass
class Audit:
    accepted: int
    lost: int
    doubled: int
    complaints: list  # what `status` still calls wrong, and crashes in the daemons' logs

    @property
    def clean(self):
        return self.accepted > 0 and not (self.lost or self.doubled or self.complaints)


class Trial:
    """The laptop dials the server. Each has one seat, named after it."""

    def __init__(self, net, carrier):
        self.net = net
        self.laptop, self.server = self.hosts = net.hosts
        self.accepted = set()
        self._numbers = count()
        self._link(carrier)

    def _link(self, carrier):
        laptop, server = self.hosts
        for host in self.hosts:
            Node.open(host.home, host.name).close()
        with laptop.open() as near, server.open() as far:
            team, _ = create_team(far, "shop")
            add_seat(team, "server")
            if carrier == "tcp":
                admit(far, team.id, near.me, near.name)
                record_pending_team(near, team.id, team.name, far.me)
                save_dial(near, Dial(far.me, at=server.address))
        if carrier == "tcp":
            server.listen()
            laptop.run("up")
        else:
            ssh = Sshd(server, address=f"{server.ip}:2222").ssh
            laptop.run("peer", "add", "server", "--ssh", ssh, "--remote-relayd", server.command[0])
        self.settle()
        with laptop.open() as near:
            add_seat(find_team(near, "shop"), "laptop")
        self.settle()

    def other(self, host):
        return self.server if host is self.laptop else self.laptop

    def label(self):
        """The subject that tells one message from all others."""
        return f"message-{next(self._numbers)}"

    def start_send(self, host, label, *arguments):
        to = self.other(host).name
        return host.start("send", to, "--as", host.name, "--subject", label, *arguments)

    def send(self, host):
        """One `relayd send`, which must succeed."""
        label = self.label()
        result = self.start_send(host, label, "hello").finish()
        assert result.code == 0, result.err
        self.accepted.add(label)

    def send_many(self, host, messages, size):
        labels = [self.label() for _ in range(messages)]
        drafts = [Draft(to=self.other(host).name, subject=each, body="x" * size) for each in labels]
        with host.open() as node:
            send_all(identify(node, Caller(seat=host.name)), [("", draft) for draft in drafts])
        self.accepted.update(labels)

    @contextmanager
    def sending(self, *hosts):
        """Run one send after another on each of these, for as long as the block lasts."""
        done = threading.Event()

        def keep_sending(host):
            while not done.is_set():
                self.send(host)

        with ThreadPoolExecutor(len(hosts)) as pool:
            senders = [pool.submit(keep_sending, host) for host in hosts]
            try:
                yield
            finally:
                done.set()
            for sender in senders:
                sender.result()

    def restart(self, host):
        host.start("daemon", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        eventually(lambda: running_daemon(host.home), "the daemon to serve", PATIENCE_S)

    def is_linked(self, host):
        return any(link.state == "up" for link in read_report(host.home.link_report).links)

    def settle(self):
        with self.laptop.open() as near, self.server.open() as far:
            (team,) = far.readers()
            eventually(lambda: near.clock(team) == far.clock(team), "level nodes", PATIENCE_S)

    def audit(self):
        """Once the fault is over: a message that was not accepted may be there, but only once."""
        self.settle()
        lost, doubled, complaints = set(), set(), []
        for host in self.hosts:
            with host.open() as node:
                held = Counter(each.subject for each in history(find_team(node, "shop"), 0))
                assert node.db.value("PRAGMA integrity_check") == "ok"
            lost |= self.accepted - held.keys()
            doubled |= {label for label, copies in held.items() if copies > 1}
            eventually(
                lambda h=host: "being retried" not in h.run("status").out,
                "jobs to recover",
                PATIENCE_S,
            )
            complaints += [problem["what"] for problem in host.json("status")["problems"]]
            with open(host.home.daemon_log) as file:
                if "Traceback" in (log := file.read()):
                    complaints.append(log[log.index("Traceback") :][:4000])
        return Audit(len(self.accepted), len(lost), len(doubled), complaints)


@contextmanager
def trial(folder, carrier="tcp", disk_mib=None):
    """With `disk_mib`, each home is on a tmpfs of that size."""
    with ExitStack() as cleanup:
        net = cleanup.enter_context(network(folder))
        for host in net.hosts if disk_mib else ():
            host.home.create()
            as_root("mount", "-t", "tmpfs", "-o", f"size={disk_mib}m", "tmpfs", host.home.path)
            cleanup.callback(as_root, "umount", "--lazy", host.home.path)
            cleanup.callback(host.close)  # first, since the daemon is found through its home
        yield Trial(net, carrier)
