"""Refuses a subprocess or a network call inside a store job or a write transaction.

Either can hang, and every other writer would wait with it. Test machines have this folder on
PYTHONPATH, so each of their relayd processes loads it. A refusal is also written to the file that
RELAYD_TEST_STALLS names, since a hook or the daemon may swallow the error.
"""

import os
import sys

_MAY_HANG = {
    *("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"),
    *("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"),
}


def _holds_store():
    import threading

    if threading.current_thread().name.startswith("store-"):
        return True
    # With more threads, an open transaction may be another's.
    apsw = sys.modules["apsw"]
    connections = apsw.connections() if threading.active_count() == 1 else ()
    # A command's read snapshot holds up nobody.
    return any(each.txn_state() == apsw.SQLITE_TXN_WRITE for each in connections)


def _refuse(event, _):
    if event in _MAY_HANG and "relayd.store.node" in sys.modules and _holds_store():
        import traceback

        said = f"{event} inside a store job or transaction"
        with open(os.environ["RELAYD_TEST_STALLS"], "a") as file:
            print(said, *traceback.format_stack(), sep="\n", file=file)
        raise AssertionError(said)


sys.addaudithook(_refuse)
