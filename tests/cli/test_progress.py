import json
import os
import pty
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.support.processes import eventually


def at_terminal(machine, *arguments, meanwhile=lambda drawn: None):
    """Return what a command drew on a terminal at stderr. Its stdout must stay clean JSON."""
    master, terminal = pty.openpty()
    drawn = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(master, 65536):
                drawn.extend(chunk)

    with ThreadPoolExecutor() as pool:
        pool.submit(read)
        try:
            running = machine.start(*arguments, "--json", stderr=terminal, env={"TERM": "xterm"})
            meanwhile(drawn)
            result = running.finish()
        finally:
            os.close(terminal)
    os.close(master)
    assert result.code == 0 and result.json(), drawn
    return drawn.decode()


def test_upkeep_draws_a_bar_only_at_a_terminal(solo):
    for command, stage in [
        ("backup", "Copying"),
        ("verify", "Checking signatures"),
        ("rebuild", "Rebuilding tables"),
        ("restore", "Checking signatures"),
    ]:
        drawn = at_terminal(solo, command)
        assert stage in drawn and "━" in drawn
        assert drawn.rfind("\x1b[?25h") > drawn.rfind("\x1b[?25l"), "the cursor is left hidden"
        assert stage not in solo.run(command).err


def test_a_long_sync_draws_a_bar(fleet):
    hub, laptop = fleet.line(hub="alice", laptop="bob")
    assert "Syncing" not in at_terminal(laptop, "sync")
    with laptop.open() as node:
        node.db.run("BEGIN IMMEDIATE")  # so that the sync lasts until the bar has been seen
        batch = (json.dumps({"to": "bob", "body": "x"}) + "\n") * 300
        laptop.run("down")
        hub.run("send", "--batch", "-", "--as", "alice", stdin=batch)

        def release(drawn):
            try:
                eventually(lambda: b"Syncing" in drawn, "the bar")
            finally:
                node.db.run("ROLLBACK")

        at_terminal(laptop, "sync", meanwhile=release)
    assert len(laptop.bodies()) == 300
