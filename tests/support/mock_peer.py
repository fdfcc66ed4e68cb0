"""A member that links to a real daemon, and sends whatever a test scripts."""

import asyncio
import os
import socket
import time
from contextlib import suppress

import httpx
import msgspec

from relayd.seats.caller import Caller
from relayd_auth.errors import RelaydError
from relayd_auth.keys import SigningKey
from relayd_auth.requests import SignRequests
from relayd_sync.links.peer_client import PeerClient
from relayd_sync.replication import frames, protocol
from relayd_sync.storage import events
from relayd_sync.transport.ssh import SshEndpoint
from relayd_sync.util.sockets import parse_address


def signed_event(key, team, after, kind="test.note", payload=b"\x80", **changes):
    """The first event of a new stream. `after` lists its parents, as (id, hybrid time)."""
    event = events.Event(
        team=team,
        stream=key.public + os.urandom(events.NONCE_BYTES),
        seq=1,
        prev=None,
        deps=tuple(parent for parent, _ in after),
        wall_ms=int(time.time() * 1000),
        hlc=max(hlc for _, hlc in after) + 1,
        kind=kind,
        payload=payload,
    )
    return events.sign(key, msgspec.structs.replace(event, **changes))


def heads(node, team):
    return [(branch.tip_id, branch.tip_hlc) for branch in node.branches(team).values()]


class MockPeer:
    """A stranger to `host`, a listening machine, until it joins. It answers no fetch."""

    def __init__(self, host, name, key=None):
        self.host, self.name = host, name
        self.key = key or SigningKey.generate()
        self.team = None
        self._channels = []

    async def connect(self):
        with self.host.open() as node:
            self.host_key = node.me
        carrier = socket.create_connection(parse_address(self.host.address))
        self.connection = await SshEndpoint(self.key).dial(carrier, self.host_key)
        self.client = PeerClient(self.connection, self.key)
        return self

    async def join(self, team="shop"):
        from relayd.access.invitations import invite

        with self.host.open() as node:
            invitation = invite(node, Caller(team=team), 60)
        self.team = invitation.team
        request = protocol.JoinRequest(self.team, invitation.secret, self.name)
        await self.client.ask(protocol.JOIN, request)
        return self

    async def link(self):
        """Follow the host, and wait for it to follow back."""
        opened = asyncio.Queue()
        self.connection.serve = opened.put_nowait
        await self.connection.offer_api()
        self._following = asyncio.create_task(self._follow())
        self._feed = await asyncio.wait_for(opened.get(), 20)
        await self._feed.read(65536)
        self._feed.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await self.send(frames.Hello("0"))
        return self

    async def _follow(self):
        with suppress(RelaydError):
            async for _ in self.client.frames(protocol.FOLLOW):
                pass

    async def send(self, *script):
        """Frames, or bare bytes. The host may hang up at any point."""
        with suppress(OSError):
            for each in script:
                self._feed.write(each if isinstance(each, bytes) else frames.encode(each))
                await self._feed.drain()

    def event(self, *what, **changes):
        with self.host.open() as node:
            after = heads(node, self.team)
        return signed_event(self.key, changes.pop("team", self.team), after, *what, **changes)

    def batch(self, *signed):
        return frames.EventBatch(self.team, [each.raw for each in signed])

    async def ask_and_never_read(self, route, body, window=2**20):
        url = f"http://{protocol.authority(self.host_key)}{route}"
        unsigned = httpx.Request("POST", url, content=msgspec.msgpack.encode(body))
        request = next(SignRequests(self.key).sync_auth_flow(unsigned))
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        channel = await self.connection.ssh.open_unix_connection("relayd-peer-api", window=window)
        channel[1].write(f"POST {route} HTTP/1.1\r\n{head}\r\n".encode() + request.content)
        self._channels.append(channel)

    async def stop_reading_the_socket(self):
        """It goes on talking, so that keepalives do not end the link."""
        self.connection.ssh.set_keepalive(0)
        self.connection.ssh._transport.pause_reading()
        for _ in range(30):
            self.connection.ssh.send_debug("still here")
            await asyncio.sleep(1)

    async def dropped(self):
        await asyncio.wait_for(self.connection.wait_closed(), 45)
