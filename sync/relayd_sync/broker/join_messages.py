"""This module defines a request to join and its answer, which only their two nodes can read."""

from typing import TypeVar

import msgspec

from relayd_auth.keys import SigningKey, is_signed_by, message_of
from relayd_sync.broker import sealing
from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.names import BrokerNames
from relayd_sync.storage.events import Key

_KEPT_S = 30 * 24 * 3600.0


class JoinMessage(msgspec.Struct, array_like=True):
    """The subject ties a message to one request, and so to one team and one inviter."""

    subject: str
    signer: Key


class JoinQuestion(JoinMessage, tag="relayd.broker.join.1"):
    """A node asks its inviter to admit it."""

    nonce: bytes
    secret: bytes
    name: str
    capability: int


class JoinAnswer(JoinMessage, tag="relayd.broker.answer.1"):
    """The inviter has admitted the node, unless it gives a cause and a next step."""

    refusal: tuple[str, str] | None


M = TypeVar("M", bound=JoinMessage)


class JoinSubjects:
    """These are the subjects on which one inviter is asked, and answers."""

    def __init__(self, team: bytes, inviter: bytes) -> None:
        self._names, self._inviter = BrokerNames(team), inviter
        self.stream = self._names.stream("joins")
        self.questions = self._names.wildcard("joins", "question", inviter)

    def question(self, nonce: bytes) -> str:
        return self._names.subject("joins", "question", self._inviter, nonce)

    def answer(self, nonce: bytes) -> str:
        return self._names.subject("joins", "answer", self._inviter, nonce)

    async def ensure_stream(self, connection: BrokerConnection) -> None:
        await connection.ensure_stream(
            self.stream, [self._names.wildcard("joins")], max_age_s=_KEPT_S, max_per_subject=1
        )


def pack(node: SigningKey, recipient: bytes, message: JoinMessage) -> bytes:
    return sealing.encrypt_for(recipient, node.sign(msgspec.msgpack.encode(message))) or b""


def unpack(node: SigningKey, subject: str, sealed: bytes, kind: type[M]) -> M | None:
    """None unless the bytes were signed for this subject, and encrypted for this node."""
    try:
        signed = sealing.decrypt_as(node, sealed)
        message = msgspec.msgpack.decode(message_of(signed), type=kind)
    except (sealing.Altered, ValueError, RecursionError):
        return None
    return message if message.subject == subject and is_signed_by(message.signer, signed) else None
