"""Two hcom devices and a mosquitto broker, all on loopback."""

import re
import sys
from pathlib import Path

import apsw
import psutil

from bench.timing import until
from tests.support.processes import eventually, free_address, program

HCOM = str(Path(sys.executable).parent / "hcom")


class Pair:
    def __init__(self, fleet):
        self.near, self.far = (fleet.machine(n, init=False, command=[HCOM]) for n in "ab")
        host, port = free_address().split(":")
        config = self.near.folder / "mosquitto.conf"
        config.write_text(f"listener {port} {host}\nallow_anonymous true\nlog_dest none\n")
        self.near.spawn([program("mosquitto"), "-c", config])
        broker = ("relay", "new", "--broker", f"mqtt://{host}:{port}")
        made = eventually(lambda: (r := self.near.run(*broker, code=None)).code == 0 and r.out)
        self.far.run("relay", "connect", re.search(r"relay connect (\S+)", made)[1])
        self.near.run("start", "--as", "alice")
        self.far.run("start", "--as", "bobby")
        address = eventually(lambda: re.search(r"bobby:\w+", self.near.run("list").out))[0]
        self.send = [HCOM, "send", "--name", "alice", f"@{address}", "--"]
        self.broadcast = [HCOM, "send", "--name", "alice", "--"]  # an absent seat has no address
        self._store = apsw.Connection(str(self.far.folder / ".hcom/hcom.db"))
        self._store.set_busy_timeout(5000)

    def arrived(self):
        return self._store.execute("SELECT count(*) FROM events WHERE type = 'message'").get

    def wait_for(self, count):
        until(lambda: self.arrived() >= count, pause=0.01)

    def daemon(self, machine):
        return psutil.Process(int(re.search(r"PID (\d+)", machine.run("relay", "daemon").out)[1]))

    def close(self):
        for machine in (self.near, self.far):
            machine.run("relay", "daemon", "stop")
