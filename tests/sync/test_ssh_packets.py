"""A link replaces asyncssh's `send_packet`, which is not a public interface."""

import asyncio
import socket

import pytest
import uvloop

from relayd_auth.keys import SigningKey
from relayd_sync.transport.ssh import SshEndpoint


@pytest.mark.quick
def test_a_frame_is_one_packet_and_a_lost_connection_drops_it():
    async def run():
        ours, theirs = socket.socketpair()
        key, accepted = SigningKey.generate(), asyncio.Queue()
        dialled, answered = await asyncio.gather(
            SshEndpoint(SigningKey.generate()).dial(ours, key.public),
            SshEndpoint(key).accept(theirs),
        )
        answered.serve = accepted.put_nowait
        near, far = await dialled.open_channel(), await accepted.get()
        for connection, sender, receiver in ((dialled, near, far), (answered, far, near)):
            before = connection.ssh._send_seq
            sender.write(b"frame")
            assert connection.ssh._send_seq == before + 1
            assert await receiver.read(100) == b"frame"
        dialled.ssh._transport.abort()
        near.write(b"before asyncssh has heard of the loss")
        await asyncio.gather(dialled.wait_closed(), answered.wait_closed())

    uvloop.run(run())
