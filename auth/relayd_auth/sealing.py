"""A conversation between two nodes that the nodes in between cannot read or rearrange.

Each side makes a key for this conversation alone. The signed signals that carry those keys say
whose they are.
"""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_COUNTER_BYTES = 12


class Half:
    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes_raw()

    def join(self, other: bytes, context: bytes) -> "Seal":
        """ValueError if the other half is no key."""
        secret = self._private.exchange(X25519PublicKey.from_public_bytes(other))

        def one_way(source: bytes, target: bytes) -> ChaCha20Poly1305:
            info = b"relayd.seal.1" + context + source + target
            return ChaCha20Poly1305(HKDF(SHA256(), 32, None, info).derive(secret))

        return Seal(one_way(self.public, other), one_way(other, self.public))


class Seal:
    def __init__(self, outward: ChaCha20Poly1305, inward: ChaCha20Poly1305) -> None:
        self._outward, self._inward = outward, inward
        self._sent = self._received = 0

    def close(self, message: bytes) -> bytes:
        self._sent += 1
        counter = self._sent.to_bytes(_COUNTER_BYTES)
        return counter + self._outward.encrypt(counter, message, None)

    def open(self, sealed: bytes) -> bytes:
        """ValueError if it was altered, or is not later than the last one opened."""
        counter, content = sealed[:_COUNTER_BYTES], sealed[_COUNTER_BYTES:]
        if int.from_bytes(counter) <= self._received:
            raise ValueError("replayed")
        try:
            message = self._inward.decrypt(counter, content, None)
        except InvalidTag:
            raise ValueError("altered") from None
        self._received = int.from_bytes(counter)
        return message
