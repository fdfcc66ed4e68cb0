"""This module encrypts messages between two nodes, so that no relay can read or reorder them.

Each side makes a key for this conversation alone. The signed signals that carry those keys say
whose they are.
"""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_COUNTER_BYTES = 12


class EphemeralKey:
    """This X25519 key pair is made for one channel, and is never stored."""

    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes_raw()

    def derive_channel(self, peer_public: bytes, context: bytes) -> "SecureChannel":
        """Raise ValueError if the peer's public key is not valid."""
        secret = self._private.exchange(X25519PublicKey.from_public_bytes(peer_public))

        def one_way(source: bytes, target: bytes) -> ChaCha20Poly1305:
            info = b"relayd.seal.1" + context + source + target
            return ChaCha20Poly1305(HKDF(SHA256(), 32, None, info).derive(secret))

        return SecureChannel(one_way(self.public, peer_public), one_way(peer_public, self.public))


class SecureChannel:
    """A channel encrypts each direction with its own key, and refuses replays."""

    def __init__(self, sending: ChaCha20Poly1305, receiving: ChaCha20Poly1305) -> None:
        self._sending, self._receiving = sending, receiving
        self._sent = self._received = 0

    def encrypt(self, message: bytes) -> bytes:
        self._sent += 1
        counter = self._sent.to_bytes(_COUNTER_BYTES)
        return counter + self._sending.encrypt(counter, message, None)

    def decrypt(self, ciphertext: bytes) -> bytes:
        """Raise ValueError if it was altered, or is not later than the last one decrypted."""
        counter, content = ciphertext[:_COUNTER_BYTES], ciphertext[_COUNTER_BYTES:]
        if int.from_bytes(counter) <= self._received:
            raise ValueError("replayed")
        try:
            message = self._receiving.decrypt(counter, content, None)
        except InvalidTag:
            raise ValueError("altered") from None
        self._received = int.from_bytes(counter)
        return message
