"""Issuing invitations, and redeeming each one once."""

import hashlib

from relayd.node import Node
from relayd.teams.directory import Team
from relayd.teams.membership import admit, require_admin
from relayd.times import rfc3339
from relayd_auth.errors import Refused
from relayd_auth.invitations import Invitation

TABLES = """
CREATE TABLE invitations (
    secret_hash BLOB PRIMARY KEY,
    team BLOB NOT NULL,
    expires_ms INTEGER NOT NULL,
    redeemed_by BLOB
) WITHOUT ROWID;
"""
_ASK_AGAIN = "Ask for a new one: `relayd team invite TEAM` on the inviting node."


def invite(team: Team, lasts_s: float) -> Invitation:
    node = team.node
    require_admin(team)
    secret = node.random(16)
    with node.transaction():
        row = (hashlib.sha256(secret).digest(), team.id, node.now_ms() + int(lasts_s * 1000))
        node.db.run("INSERT INTO invitations VALUES (?, ?, ?, NULL)", *row)
    return Invitation(team.id, team.name, node.me, secret)


def redeem(node: Node, team: bytes, key: bytes, name: str, secret: bytes) -> None:
    secret_hash = hashlib.sha256(secret).digest()
    with node.transaction():
        row = node.db.row(
            "SELECT expires_ms, redeemed_by FROM invitations WHERE secret_hash = ? AND team = ?",
            secret_hash,
            team,
        )
        if row is None:
            raise Refused("That node issued no such invitation.", _ASK_AGAIN)
        expires_ms, redeemed_by = row
        if redeemed_by not in (None, key):
            raise Refused("The invitation was already used by another node.", _ASK_AGAIN)
        if redeemed_by is None and node.now_ms() > expires_ms:
            raise Refused(f"The invitation expired at {rfc3339(expires_ms)}.", _ASK_AGAIN)
        admit(node, team, key, name)
        node.db.run(
            "UPDATE invitations SET redeemed_by = ? WHERE secret_hash = ?", key, secret_hash
        )
