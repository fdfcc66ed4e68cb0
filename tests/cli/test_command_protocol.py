"""The frames and replies of `command.sock`, some of which an older release's processes read."""

import io
import marshal
import os

import pytest

import relayd
from relayd.common.command_protocol import is_result, pack, read_frame
from relayd_auth.errors import NotFound
from relayd_sync.util.sockets import connect_unix


def test_a_frame_is_read_whole_and_nothing_after_it():
    stream = io.BytesIO(pack({"a": b"x" * 300}) + pack(None) + pack("cut short")[:-1])
    assert read_frame(lambda _: stream.read(1)) == {"a": b"x" * 300}
    assert read_frame(stream.read) is None
    with pytest.raises(ConnectionError):
        read_frame(stream.read)


def test_a_reply_is_a_result_a_remark_or_an_error():
    remarks = []
    assert is_result(["error", 404, "only", "data"]) and is_result(None)
    assert not is_result(("remark", "Waiting."), remarks.append)
    assert remarks == ["Waiting."]
    with pytest.raises(NotFound, match="Gone"):
        is_result(("error", 404, "Gone.", "Look again."))


def test_the_first_releases_hook_is_declined_and_its_mcp_pipe_is_served(solo):
    solo.run("up")

    def first_reply(version, command, request):
        process = {"cwd": "/", "pid": os.getpid(), "has_terminal": False}
        process |= {"conversations": {}, "inherited": (None, None)}
        packed = marshal.dumps((version, command, process, request), 4)
        with connect_unix(solo.home.command_socket) as connection:
            connection.settimeout(60)
            connection.sendall(len(packed).to_bytes(4) + packed)
            return read_frame(connection.recv)

    hook = {"harness": "claude", "event": "Stop", "input": b"{}"}
    assert first_reply("0.1.0", "hook", hook) is None
    assert isinstance(first_reply(relayd.__version__, "hook", hook), list)
    assert first_reply("0.1.0", "mcp", {}) is True
