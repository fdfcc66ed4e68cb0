"""This module says what the team's key depends on: who is in a team, and who has gone."""

import msgspec


class RosterState(msgspec.Struct, frozen=True):
    """A roster state is a team's membership at one moment, as this node knows it."""

    version: int  # It grows with every membership event.
    members: frozenset[bytes]  # They include the inviter, while there is one.
    outsiders: frozenset[bytes]  # every other node that the log names
    # The ids of the events that end a membership or an appointment, or undo a leaving.
    known_departures: frozenset[bytes]
    departures: frozenset[bytes]  # those whose author has not been removed
    inviter: bytes | None = None  # until this node holds its own admission
