"""Runs relayd with a line written to the file $SEND_TRACE at each step of a send."""

import os
import pkgutil
import time
from functools import wraps

from relayd_cli.entry import main

# Each step ends when this function begins or returns.
MARKS = {
    "request": ("relayd_sync.server.http_connection:HttpConnection._answer", "begins"),
    "job": ("relayd_sync.storage.async_store:AsyncStore._commit", "begins"),
    "sent": ("relayd.mail.sending:send_as", "returns"),
    "committed": ("relayd_sync.storage.commit_notify:notify", "begins"),
    "written": ("asyncssh:SSHWriter.write", "begins"),
    "read": ("relayd_sync.replication.frames:FrameReader.feed", "begins"),
    "stored": ("relayd_sync.storage.log:Log.store", "returns"),
}


def trace(file, mark, target, moment):
    place, _, name = target.rpartition("." if "." in target.partition(":")[2] else ":")
    owner = pkgutil.resolve_name(place)
    work = getattr(owner, name)

    def note():
        os.write(file, f"{mark} {time.perf_counter()} {time.process_time()}\n".encode())

    @wraps(work)
    def traced(*arguments, **options):
        if moment == "begins":
            note()
        result = work(*arguments, **options)
        if moment == "returns":
            note()
        return result

    setattr(owner, name, traced)


if __name__ == "__main__":
    trace_file = os.open(os.environ["SEND_TRACE"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for mark, (target, moment) in MARKS.items():
        trace(trace_file, mark, target, moment)
    main()
