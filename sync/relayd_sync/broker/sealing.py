"""This module encrypts bytes for the broker: with a shared secret, or for one node."""

import hmac

from nacl.exceptions import CryptoError
from nacl.public import SealedBox
from nacl.secret import Aead
from nacl.signing import SigningKey as NaclSigningKey
from nacl.signing import VerifyKey

from relayd_auth.keys import SigningKey

SECRET_BYTES = Aead.KEY_SIZE
KEY_ID_BYTES = 16
OVERHEAD = KEY_ID_BYTES + Aead.NONCE_SIZE + Aead.MACBYTES  # of a message with the team's key


class Unreadable(Exception):
    """Sealed bytes could not be opened."""


class Altered(Unreadable):
    """The bytes are not what was sealed with that key, for that subject."""


class UnknownKey(Unreadable):
    """The bytes name a key that has not been shared with this node."""


def derive_secret(source: bytes, purpose: str) -> bytes:
    return hmac.digest(source, f"relayd.broker.secret.1 {purpose}".encode(), "sha256")


def encrypt(secret: bytes, subject: str, plain: bytes) -> bytes:
    """The nonce is random and 24 bytes long, so that many nodes can share one secret."""
    return bytes(Aead(secret).encrypt(plain, subject.encode()))


def decrypt(secret: bytes, subject: str, sealed: bytes) -> bytes:
    try:
        return Aead(secret).decrypt(sealed, subject.encode())
    except CryptoError:
        raise Altered from None


def encrypt_for(node: bytes, plain: bytes) -> bytes | None:
    """None if the node's key is no valid Ed25519 key, so that nobody could open it."""
    try:
        return bytes(SealedBox(VerifyKey(node).to_curve25519_public_key()).encrypt(plain))
    except CryptoError:
        return None


def decrypt_as(node: SigningKey, sealed: bytes) -> bytes:
    try:
        return SealedBox(NaclSigningKey(node.seed).to_curve25519_private_key()).decrypt(sealed)
    except CryptoError:
        raise Altered from None
