"""A dismissal hides an item from one person, on each node where they have the same user name."""

from typing import Annotated, ClassVar

import msgspec

from relayd.common.names import require_canonical
from relayd.common.times import rfc3339
from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd_sync.storage.events import WallMs
from relayd_sync.storage.log import LogEntry

SCHEMA = """
CREATE TABLE dismissals (
    item TEXT NOT NULL, user TEXT NOT NULL, team BLOB NOT NULL, through_ms INTEGER NOT NULL,
    PRIMARY KEY (item, user, team)
) WITHOUT ROWID;
"""


class ItemDismissed(Payload):
    kind: ClassVar[str] = "attention.dismiss"
    item: Annotated[str, msgspec.Meta(max_length=64)]
    user: str
    through_ms: WallMs  # a problem that comes back after this is shown again

    def check(self) -> None:
        require_canonical(self.user, "user")

    def apply(self, node: Node, entry: LogEntry) -> None:
        node.db.run(
            "INSERT INTO dismissals VALUES (?, ?, ?, ?4)"
            " ON CONFLICT DO UPDATE SET through_ms = max(through_ms, ?4)",
            *(self.item, self.user, entry.team, self.through_ms),
        )


def is_dismissed(node: Node, users: set[str], item: str, since: str) -> bool:
    rows = node.db.rows("SELECT user, through_ms FROM dismissals WHERE item = ?", item)
    return any(user in users and since <= rfc3339(through_ms) for user, through_ms in rows)
