"""A large file beside scp over the same sshd, and what it does to mail on that link."""

import os
import shlex
import shutil
import threading
import time
from statistics import median

from bench.latency import link_by_openssh
from bench.stores import newest_message
from bench.timing import command, daemon_process, megabytes, ms, time_to_visible, timed, until
from relayd_api.client import Client
from relayd_sync.files.store import FileStore
from tests.support.processes import program
from tests.support.sshd import Sshd

SIZE = 500_000_000
ROUNDS = 3


def write_noise(path):
    with open(path, "wb") as file:
        for _ in range(SIZE // 1_000_000):
            file.write(os.urandom(1_000_000))
        os.fsync(file.fileno())


def measure(fleet):
    near, far = fleet.machine("near"), fleet.machine("far")
    sshd = Sshd(far, settings="Subsystem sftp internal-sftp")
    link_by_openssh(fleet, near, far, sshd)
    source, copy = near.folder / "large", far.folder / "copy"
    scp = command([program("scp"), *shlex.split(sshd.ssh)[1:], source, f"server:{copy}"], near.env)
    store, daemons = FileStore(far.home.files), [daemon_process(each) for each in (near, far)]
    before = peaks = [daemon.memory_info().rss for daemon in daemons]

    def transfer(meanwhile=lambda arrived: None):
        """From the moment the message is on the far node until the checked file is on its disk."""
        write_noise(source)
        ours = FileStore(near.home.files)
        arrived, times = threading.Event(), []

        def watch():
            nonlocal peaks
            with far.open() as node:
                until(lambda: newest_message(node) != last, pause=0.005)
            began = time.perf_counter()
            while not store.whole_files():
                peaks = [max(p, d.memory_info().rss) for p, d in zip(peaks, daemons, strict=True)]
                time.sleep(0.02)
            times.append(time.perf_counter() - began)
            arrived.set()

        with far.open() as node:
            last = newest_message(node)
        watcher = threading.Thread(target=watch)
        watcher.start()
        near.send("alice", "bob", "the log", "--attach", source)
        meanwhile(arrived)
        watcher.join()
        fleet.settle([near, far])
        for each in (ours, store):
            shutil.rmtree(each.folder)
        return times[0]

    ours, theirs, busy = [], [], []
    for _ in range(ROUNDS):
        ours.append(transfer())
        theirs.append(timed(scp))
        copy.unlink()
    with far.open() as node, Client(near.home) as client:
        alice = client.team("shop", "alice")

        def mail(rounds):
            return time_to_visible(
                lambda: alice.send("bob", "hello"), lambda: newest_message(node), rounds
            )

        def mail_until(arrived):
            while (sample := mail(1)) and not arrived.is_set():
                busy.extend(sample)

        usual = median(mail(30))
        for _ in range(ROUNDS):
            transfer(mail_until)
    yield (
        f"{megabytes(SIZE)} to another node, OpenSSH",
        f"{median(ours):.1f} s",
        f"scp, {median(theirs):.1f} s: {median(theirs) / median(ours):.2f} of its speed",
    )
    sender, receiver = (megabytes(peak - rss) for peak, rss in zip(peaks, before, strict=True))
    yield ("the daemons' growth meanwhile", f"sender {sender}, receiver {receiver}", "")
    yield (
        "HTTP send to visible on that link meanwhile",
        f"{ms(median(busy))} (slowest of {len(busy)}: {ms(max(busy))})",
        f"{median(busy) / usual:.1f} times the usual {ms(usual)}",
    )
