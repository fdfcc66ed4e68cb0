"""This module types what a server says of a stream and its messages."""

import msgspec


class StoredMessage(msgspec.Struct, frozen=True, gc=False):
    """This is one message of a stream, as the broker tells it."""

    seq: int
    subject: str
    data: bytes


class StreamDelivery(msgspec.Struct, frozen=True):
    """A delivery is the messages that were ready, and how many more the stream had for us."""

    messages: list[StoredMessage]
    pending: int


class StreamState(msgspec.Struct, frozen=True):
    """This is the extent of a stream. `created` differs once it has been made anew."""

    created: str
    first_seq: int
    last_seq: int
    messages: int
    bytes: int
    # These limits are zero or less where the stream has none.
    max_age_s: float = 0
    max_bytes: int = 0
    max_messages: int = 0
    replicas: int = 1


class _Limits(msgspec.Struct):
    max_age: int = 0  # nanoseconds
    max_bytes: int = 0
    max_msgs: int = 0
    num_replicas: int = 1


class _Extent(msgspec.Struct):
    first_seq: int
    last_seq: int
    messages: int
    bytes: int


class _ApiFailure(msgspec.Struct):
    code: int = 0
    err_code: int = 0
    description: str = ""


class StreamInfoReply(msgspec.Struct):
    """The client leaves this answer unchecked, so it is decoded here."""

    created: str = ""
    config: _Limits = msgspec.field(default_factory=_Limits)
    state: _Extent | None = None
    error: _ApiFailure = msgspec.field(default_factory=_ApiFailure)

    def stream_state(self, state: _Extent) -> StreamState:
        limits = self.config.max_age / 1e9, self.config.max_bytes, self.config.max_msgs
        extent = state.first_seq, state.last_seq, state.messages, state.bytes
        return StreamState(self.created, *extent, *limits, self.config.num_replicas)
