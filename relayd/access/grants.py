"""This module keeps programs' keys that the owner has granted a seat. Grants stay on this node."""

import os
import time

import msgspec

from relayd.common.names import resolve_name
from relayd.common.times import rfc3339
from relayd.seats.caller import Caller, refuse_agents, team_of
from relayd.seats.directory import Seats
from relayd.seats.manage import local_seat
from relayd.store.node import Node
from relayd.teams.directory import team_by_id, team_names
from relayd_auth.errors import NotFound, Refused, Unauthenticated
from relayd_auth.keys import SigningKey, parse_public_key

TABLES = """
CREATE TABLE grants (
    key BLOB PRIMARY KEY, team BLOB NOT NULL, seat TEXT NOT NULL, granted_ms INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE nonces (
    key BLOB NOT NULL, nonce TEXT NOT NULL, seen_at REAL NOT NULL, PRIMARY KEY (key, nonce)
) WITHOUT ROWID;
CREATE INDEX nonces_by_age ON nonces (seen_at);
"""
NONCE_RETENTION_S = 600  # far longer than a signature is accepted


class Grant(msgspec.Struct):
    key: str
    team: str
    team_id: str
    seat: str
    granted_at: str


def new_key(path: str) -> bytes:
    if os.path.lexists(path):
        raise Refused(f"{path} exists already.", "Name a new file.")
    key = SigningKey.generate()
    key.save(path)
    return key.public


def grant(node: Node, caller: Caller, public_key: str, seat_name: str) -> Grant:
    """A key has one seat. Granting the same one again changes nothing."""
    team, key = team_of(node, caller), parse_public_key(public_key)
    refuse_agents(node, caller, "grant a key a seat")
    with node.transaction():
        seat = local_seat(Seats(team), seat_name)
        if seat.is_person:
            raise Refused(
                f"{seat_name} is a person, and a key cannot act as a person.",
                "Name a seat instead.",
            )
        row = (key, team.id, seat.name, int(time.time() * 1000))
        node.db.run("INSERT OR IGNORE INTO grants VALUES (?, ?, ?, ?)", *row)
        held = require_grant(node, key)
        if (held.team_id, held.seat) != (team.id.hex(), seat.name):
            raise Refused(
                f"That key already acts as {held.seat} of {held.team}.",
                "Make another with `relayd key new FILE`, or revoke this one first.",
            )
        return held


def all_grants(node: Node) -> list[Grant]:
    rows = node.db.rows("SELECT * FROM grants ORDER BY granted_ms, key")
    return [_describe(node, *row) for row in rows]


def revoke(node: Node, caller: Caller, prefix: str) -> Grant:
    """By the key, or by its first eight or more digits."""
    refuse_agents(node, caller, "revoke a key")
    with node.transaction():
        keys = {key: key.hex() for key in node.db.column("SELECT key FROM grants")}
        key = resolve_name(keys, prefix, "granted key", "`relayd key list` shows them.")
        revoked = require_grant(node, key)
        node.db.run("DELETE FROM grants WHERE key = ?", key)
        return revoked


def require_grant(node: Node, key: bytes) -> Grant:
    row = node.db.row("SELECT * FROM grants WHERE key = ?", key)
    if row is None:
        raise Unauthenticated(
            "This key has no seat here: it was never granted one, or was revoked.",
            f"The owner grants one with `relayd key grant {key.hex()} --seat SEAT`.",
        )
    return _describe(node, *row)


def require_own_team(node: Node, held: Grant, name: str) -> None:
    """An unknown team and a forbidden one answer alike."""
    team = bytes.fromhex(held.team_id)
    try:
        resolve_name({team: team_names(node).get(team, "")}, name, "team", "")
    except NotFound:
        raise NotFound("This key has no such team.", f"Its team is {held.team}.") from None


def consume_nonce(node: Node, key: bytes, nonce: str, now: float) -> None:
    """Admit a granted key's request, once. Nonces are on disk, so a restart forgets none."""
    with node.transaction():
        require_grant(node, key)
        node.db.run("DELETE FROM nonces WHERE seen_at < ?", now - NONCE_RETENTION_S)
        if node.db.value("SELECT 1 FROM nonces WHERE key = ? AND nonce = ?", key, nonce):
            raise Unauthenticated(
                "This request is a replay of an earlier one.", "Sign each request with a new nonce."
            )
        node.db.run("INSERT INTO nonces VALUES (?, ?, ?)", key, nonce, now)


def _describe(node: Node, key: bytes, team: bytes, seat: str, granted_ms: int) -> Grant:
    return Grant(key.hex(), team_by_id(node, team).name, team.hex(), seat, rfc3339(granted_ms))
