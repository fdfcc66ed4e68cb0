"""This module holds the SSH key that a node's links may log in with."""

import hashlib
import os

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from relayd.store.node import Node
from relayd_auth.files import write_atomically
from relayd_auth.keys import SigningKey


def _private_key(node: Node) -> Ed25519PrivateKey:
    """Derived from the node's key, so that a restored home has the same one."""
    return SigningKey(hashlib.sha256(b"relayd ssh login\0" + node.key.seed).digest()).private


def link_key_file(node: Node) -> str:
    path = node.home / "ssh_key"
    if not os.path.exists(path):
        encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
        plain = serialization.NoEncryption()
        write_atomically(path, _private_key(node).private_bytes(encoding, layout, plain))
    return path


def public_link_key(node: Node) -> str:
    encoding, layout = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    public = _private_key(node).public_key().public_bytes(encoding, layout)
    return f"{public.decode()} relayd-{node.me.hex()[:12]}"
