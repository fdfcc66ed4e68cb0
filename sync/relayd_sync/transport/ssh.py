"""This module makes the SSH connection between two nodes, which carries only the peer API."""

import socket
from collections.abc import Callable
from typing import Any

import asyncssh
from cryptography.hazmat.primitives import serialization

from relayd_auth.errors import Refused, Unreachable
from relayd_auth.keys import KEY_BYTES, SigningKey
from relayd_sync.transport.channel import SshChannel

_API = "relayd-peer-api"
_ALGORITHM = "ssh-ed25519"
_HANDSHAKE_TIMEOUT_S = 15
_SSH_MSG_IGNORE = 2
_WINDOW_BYTES = 1024 * 1024
# Large packets cost less CPU, but on a slow link one would look like silence. So they are only
# for a reader that limits what it asks for. Mail waits behind a whole window of a file.
_BULK_SIZES = {"window": 768 * 1024, "max_pktsize": 256 * 1024}
# A silent link is given up after 20 s.
_BOTH_ENDS: dict[str, Any] = {
    "keepalive_interval": 5,
    "keepalive_count_max": 3,
    "login_timeout": _HANDSHAKE_TIMEOUT_S,
    "config": None,
    "gss_host": None,
    "x509_trusted_certs": None,
    "compression_algs": None,
    "encryption_algs": ["aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com"],
}


class SshConnection:
    """This is an authenticated connection to a peer, on which either side opens channels."""

    def __init__(self) -> None:
        self.peer = b""
        self.lost: Exception | None = None
        self.serve: Callable[[SshChannel], object] = lambda channel: channel.close()
        self.ssh: asyncssh.SSHClientConnection | asyncssh.SSHServerConnection

    async def open_channel(self, *, bulk: bool = False) -> SshChannel:
        sizes = _BULK_SIZES if bulk else {"window": _WINDOW_BYTES}
        return SshChannel(*await self.ssh.open_unix_connection(_API, **sizes))

    def accept_channel(
        self, reader: asyncssh.SSHReader[bytes], writer: asyncssh.SSHWriter[bytes]
    ) -> None:
        self.serve(SshChannel(reader, writer))

    async def offer_api(self) -> None:
        """As the dialer, let the other side make requests too."""
        assert isinstance(self.ssh, asyncssh.SSHClientConnection)
        await self.ssh.start_unix_server(lambda: self.accept_channel, _API)

    async def wait_closed(self) -> None:
        await self.ssh.wait_closed()

    def close(self) -> None:
        self.ssh.abort()


class SshEndpoint:
    """The endpoint makes this node's side of every SSH handshake."""

    def __init__(self, key: SigningKey) -> None:
        self._key = asyncssh.import_private_key(
            key.private.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
        )

    async def dial(self, carrier: socket.socket, expected: bytes) -> SshConnection:
        connection = SshConnection()
        connection.peer = expected
        try:
            connection.ssh = await asyncssh.connect(
                "relayd",
                sock=carrier,
                client_factory=lambda: _SshClient(connection),
                username="relayd",
                client_keys=[self._key],
                known_hosts=([], [], []),
                server_host_key_algs=[_ALGORITHM],
                preferred_auth="publickey",
                agent_path=None,
                **_BOTH_ENDS,
            )
        except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed):
            raise Refused(
                f"Wrong host key: what answers there is not the node {expected.hex()[:12]}.",
                "Check the address. A reinstalled node has a new key and must be added again.",
            ) from None
        except (asyncssh.Error, OSError) as error:
            raise Unreachable(f"The link closed during its handshake ({error}).") from None
        _skip_ignore_packets(connection.ssh)
        return connection

    async def accept(self, carrier: socket.socket) -> SshConnection | None:
        connection = SshConnection()
        try:
            connection.ssh = await asyncssh.run_server(
                carrier,
                server_factory=lambda: _SshServer(connection),
                server_host_keys=[self._key],
                signature_algs=[_ALGORITHM],
                agent_forwarding=False,
                allow_pty=False,
                **_BOTH_ENDS,
            )
        except (asyncssh.Error, OSError):
            return None
        connection.peer = connection.ssh.get_extra_info("peer_key")
        _skip_ignore_packets(connection.ssh)
        return connection


def _skip_ignore_packets(ssh: asyncssh.SSHClientConnection | asyncssh.SSHServerConnection) -> None:
    """asyncssh sends an empty packet before each one, which only CBC ciphers need.

    A link allows none of those (RFC 4251, 9.3.1), and the packet would double the work of a frame.
    """
    send = ssh.send_packet

    def send_packet(pkttype: int, *args: bytes, handler: Any = None) -> None:
        # uvloop also refuses a write between a connection's loss and asyncssh's hearing of it.
        if pkttype != _SSH_MSG_IGNORE and not (ssh._transport and ssh._transport.is_closing()):
            send(pkttype, *args, handler=handler)

    ssh.send_packet = send_packet  # type: ignore[method-assign]


def _raw(key: asyncssh.SSHKey) -> bytes | None:
    return key.public_data[-KEY_BYTES:] if key.get_algorithm() == _ALGORITHM else None


class _SshClient(asyncssh.SSHClient):
    def __init__(self, connection: SshConnection) -> None:
        self._connection = connection

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        return _raw(key) == self._connection.peer

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.lost = exc


class _SshServer(asyncssh.SSHServer):
    """Any key that proves itself may connect; the routes decide what it may ask."""

    def __init__(self, connection: SshConnection) -> None:
        self._connection = connection

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._ssh = conn

    def public_key_auth_supported(self) -> bool:
        return True

    def validate_public_key(self, username: str, key: asyncssh.SSHKey) -> bool:
        # A client may name keys that it cannot prove, so each connection gets only one.
        first = self._ssh.get_extra_info("peer_key") or _raw(key)
        self._ssh.set_extra_info(peer_key=first)
        return first is not None and first == _raw(key)

    def unix_connection_requested(self, dest_path: str) -> Any:
        return dest_path == _API and self._connection.accept_channel

    def unix_server_requested(self, listen_path: str) -> Any:
        return listen_path == _API and _NullListener()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.lost = exc


class _NullListener(asyncssh.SSHListener):
    """This accepts the dialer's offer of its API without listening anywhere."""

    def close(self) -> None:
        pass

    async def wait_closed(self) -> None:
        pass
