"""A daemon or a command loads a library only when it is used."""

import json
import subprocess
import sys

from relayd.daemon.record import running_daemon
from tests.support.processes import eventually

EXTRAS = {"apprise", "nats"}
FOR_ONE_FEATURE = {
    *("apscheduler", "detect_secrets", "jinja2", "markdown_it", "prometheus_client", "pygments"),
    *("rich", "ruamel", "segno", "textual", "tomlkit"),
}


def test_a_daemon_that_serves_mail_and_mcp_loads_nothing_else(solo):
    imports = solo.folder / "imports"

    def loaded():
        return {line.split("|")[-1].strip().split(".")[0] for line in imports.open()}

    with imports.open("w") as stderr:
        solo.start("daemon", env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=stderr)
    eventually(lambda: running_daemon(solo.home), "the daemon")
    solo.send("alice", "bob", "hello")
    assert "asyncssh" in loaded() and not loaded() & {"mcp", "pydantic"}

    pipe = solo.start("mcp")
    client = {"name": "test", "version": "0"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    pipe.stdin.write(json.dumps(request).encode() + b"\n")
    pipe.stdin.flush()
    assert "result" in json.loads(pipe.stdout.readline())
    assert "mcp" in loaded() and not loaded() & (EXTRAS | FOR_ONE_FEATURE)


def test_everyday_commands_load_none_of_the_daemons_libraries(solo):
    solo.run("task", "add", "Fix it", "--as", "alice")
    for words in (["task", "next"], ["task", "list"], ["inbox"], ["send", "bob", "hello"]):
        done = solo.run(*words, "--as", "alice", env={"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {line.split("|")[-1].strip() for line in done.err.splitlines()}
        assert "apsw" in loaded and not loaded & {"asyncssh", "httpx", "hypercorn"}, words


def test_the_models_of_the_mcp_sdk_are_built_on_first_use():
    check = """
from relayd_api.ipc import mcp_session
mcp_session._load_sdk()
from mcp.types import ElicitResult
assert not ElicitResult.__pydantic_complete__
ElicitResult(action="decline")
assert ElicitResult.__pydantic_complete__
"""
    subprocess.run([sys.executable, "-c", check], check=True)
