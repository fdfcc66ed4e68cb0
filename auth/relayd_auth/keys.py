"""This module handles Ed25519 keys. A public key is 32 bytes in code and 64 hex digits in text."""

import os
from functools import lru_cache
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from relayd_auth.errors import BadInput, RelaydError
from relayd_auth.files import write_atomically

KEY_BYTES = 32
SIGNATURE_BYTES = 64

_public_key = lru_cache(maxsize=256)(Ed25519PublicKey.from_public_bytes)


class SigningKey:
    """This is an Ed25519 key pair, made from a 32-byte seed."""

    def __init__(self, seed: bytes) -> None:
        self.seed = seed
        self.private = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = self.private.public_key().public_bytes_raw()

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(KEY_BYTES))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with open(path, encoding="utf-8-sig") as file:
                return cls(bytes.fromhex(file.read()))
        except ValueError:
            raise RelaydError(
                f"{path} is not a relayd key, which is 64 hex digits.",
                "Put the original file back from a backup.",
            ) from None

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, f"{self.seed.hex()}\n".encode())

    def sign(self, message: bytes) -> bytes:
        """Return the message with its signature appended."""
        return message + self.private.sign(message)


def message_of(signed: bytes) -> bytes:
    return signed[:-SIGNATURE_BYTES]


def is_signed_by(public: bytes, signed: bytes) -> bool:
    try:
        _public_key(public).verify(signed[-SIGNATURE_BYTES:], message_of(signed))
    except (InvalidSignature, ValueError):
        return False
    return True


def parse_public_key(text: str) -> bytes:
    try:
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(text)).public_bytes_raw()
    except ValueError:
        raise BadInput(
            f"{text!r} is not a public key.", "Give the 64 hex digits of an Ed25519 public key."
        ) from None
