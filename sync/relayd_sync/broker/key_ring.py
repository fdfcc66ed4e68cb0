"""This module decides which of a team's keys to seal with, and who may hold each. It does no I/O.

Any member may make a key. It signs a description that says which departures it knew of, and a node
seals only with a member's key that accounts for every departure in its own log. A key is passed on
only by a node that knows all that its maker knew, so it never reaches a node that it shuts out.
"""

import hashlib
import os
from collections.abc import Iterator
from typing import Literal, TypeVar

import msgspec

from relayd_auth.keys import SigningKey, is_signed_by, message_of
from relayd_sync.broker import sealing
from relayd_sync.broker.sealing import KEY_ID_BYTES, Altered, UnknownKey
from relayd_sync.storage.events import Hash, Key
from relayd_sync.storage.roster_state import RosterState

T = TypeVar("T", bound="_Description | _Grants")

_HOLDERS_PER_MESSAGE = 400  # They take 47 KB, well inside a broker's payload limit.


class _Description(msgspec.Struct, array_like=True):
    """A description names a key, and what its maker knew of the roster."""

    tag: Literal["relayd.broker.key.1"]
    team: Hash
    signer: Key
    secret_hash: Hash
    departures: frozenset[Hash]
    outsiders: frozenset[Key]


class _Grants(msgspec.Struct, array_like=True):
    """Grants are one key's secret, encrypted for each of several nodes."""

    tag: Literal["relayd.broker.grants.1"]
    team: Hash
    signer: Key
    description: bytes
    secrets: dict[Key, bytes]


class _TeamKey(msgspec.Struct):
    id: bytes
    signed: bytes
    description: _Description
    secret: bytes | None = None
    granted: dict[bytes, set[bytes]] = {}  # for whom each signer has put it on the broker


class KeyRing:
    """A key ring holds what one node knows of one team's keys, in the broker's order."""

    def __init__(self, node: SigningKey, team: bytes) -> None:
        self._node = node
        self._team = team
        self._keys: dict[bytes, _TeamKey] = {}

    def seal(self, key_id: bytes, subject: str, plain: bytes) -> bytes:
        secret = self._keys[key_id].secret
        assert secret
        return key_id + sealing.encrypt(secret, subject, plain)

    def open(self, subject: str, sealed: bytes) -> bytes:
        if len(sealed) < sealing.OVERHEAD:
            raise Altered
        key = self._keys.get(sealed[:KEY_ID_BYTES])
        if key is None or key.secret is None:
            raise UnknownKey
        return sealing.decrypt(key.secret, subject, sealed[KEY_ID_BYTES:])

    def current(self, roster: RosterState) -> bytes | None:
        """The id of the key to seal with. One whose maker knew of more departures comes first."""
        usable = (key for key in self._keys.values() if self._is_usable(key, roster))
        best = max(usable, key=lambda key: len(key.description.departures), default=None)
        return best.id if best else None

    def new_key(self, roster: RosterState) -> list[bytes]:
        """The grants of a new key. It joins the ring only once they are published and taken."""
        secret = os.urandom(sealing.SECRET_BYTES)
        description = _Description(
            "relayd.broker.key.1",
            self._team,
            self._node.public,
            hashlib.sha256(secret).digest(),
            roster.departures,
            roster.outsiders,
        )
        signed = self._node.sign(msgspec.msgpack.encode(description))
        return list(self._grant(signed, secret, roster.members | {self._node.public}))

    def is_shared(self, roster: RosterState) -> bool:
        return not any(self._lacking(key, roster) for key in self._keys.values())

    def missing_grants(self, roster: RosterState) -> Iterator[bytes]:
        """These give each member the keys that the broker does not hold for it."""
        for key in self._keys.values():
            if key.secret:
                yield from self._grant(key.signed, key.secret, self._lacking(key, roster))

    def take(self, signed: bytes) -> bool:
        """Note grants that the broker holds. Return whether they gave this node a key."""
        grants = self._verified(signed, _Grants)
        key = self._key(grants.description)
        key.granted.setdefault(grants.signer, set()).update(grants.secrets)
        if key.secret or self._node.public not in grants.secrets:
            return False
        secret = sealing.decrypt_as(self._node, grants.secrets[self._node.public])
        is_described = hashlib.sha256(secret).digest() == key.description.secret_hash
        if not is_described or len(secret) != sealing.SECRET_BYTES:
            raise Altered
        key.secret = secret
        return True

    def forget_grants(self) -> None:
        """The broker has lost them, so they must be published again."""
        for key in self._keys.values():
            key.granted.clear()

    def is_shut_out(self, roster: RosterState) -> bool:
        """Whether a member's key leaves this node out, after a departure that is unknown here."""
        return any(
            self._node.public in key.description.outsiders
            and key.secret is None
            and key.description.signer in roster.members
            and not key.description.departures <= roster.known_departures
            for key in self._keys.values()
        )

    def _grant(self, description: bytes, secret: bytes, to: frozenset[bytes]) -> Iterator[bytes]:
        nodes = sorted(to)
        for start in range(0, len(nodes), _HOLDERS_PER_MESSAGE):
            secrets = {
                node: sealing.encrypt_for(node, secret) or b""
                for node in nodes[start : start + _HOLDERS_PER_MESSAGE]
            }
            grants = _Grants(
                "relayd.broker.grants.1", self._team, self._node.public, description, secrets
            )
            yield self._node.sign(msgspec.msgpack.encode(grants))

    def _key(self, signed: bytes) -> _TeamKey:
        key_id = hashlib.sha256(signed).digest()[:KEY_ID_BYTES]
        if key_id not in self._keys:
            self._keys[key_id] = _TeamKey(key_id, signed, self._verified(signed, _Description))
        return self._keys[key_id]

    def _verified(self, signed: bytes, kind: type[T]) -> T:
        try:
            content = msgspec.msgpack.decode(message_of(signed), type=kind)
        except (ValueError, RecursionError):
            raise Altered from None
        if content.team != self._team or not is_signed_by(content.signer, signed):
            raise Altered
        return content

    def _is_usable(self, key: _TeamKey, roster: RosterState) -> bool:
        known = key.description
        # A node that is joining knows no makers yet, so it goes by what its inviter gave it.
        is_from_inviter = self._node.public in key.granted.get(roster.inviter or b"", ())
        return (
            key.secret is not None
            and (known.signer in roster.members | {self._node.public} or is_from_inviter)
            and known.signer not in roster.outsiders - {self._node.public}
            and known.departures >= roster.departures
            and known.outsiders >= roster.outsiders
        )

    def _lacking(self, key: _TeamKey, roster: RosterState) -> frozenset[bytes]:
        known, trusted = key.description, roster.members | {self._node.public}
        if not (key.secret and known.signer in trusted):
            return frozenset()
        if not known.departures <= roster.known_departures:
            return frozenset()
        return trusted.difference(*(to for by, to in key.granted.items() if by in trusted))
