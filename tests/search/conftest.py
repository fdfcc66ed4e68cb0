import pytest

from relayd.mail.events import ImportOrigin, MessageSent
from relayd.search.finding import search
from relayd.teams.directory import all_teams, find_team


class Desk:
    """Writes events directly, so that any sender and time will do."""

    def __init__(self, node):
        self.node, self.count = node, 0

    def send(self, body, sender="alice", to="bob", team="shop", subject="", at_ms=None, **more):
        self.count += 1
        origin = None if at_ms is None else ImportOrigin("hcom", str(self.count), at_ms)
        sent = MessageSent(
            sender, ((to, self.node.me),), subject, body, **{"imported": origin} | more
        )
        return self.node.record(find_team(self.node, team).id, sent).id

    def hits(self, query, limit=0, **how):
        return list(search(self.node, all_teams(self.node), query, limit, **how))

    def find(self, query, **how):
        return [hit.body for hit in self.hits(query, **how)]


@pytest.fixture
def desk(solo):
    with solo.open() as node:
        yield Desk(node)
