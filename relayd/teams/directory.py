"""The teams that this node knows, under their local names, and the nodes in them."""

import os
from functools import cached_property

from relayd.names import labels, pick, short_id
from relayd.node import Node
from relayd.teams.roster import Standing
from relayd.teams.standing import standings
from relayd_auth.errors import BadInput, NotFound, Refused

TABLES = """
CREATE TABLE teams (
    id BLOB PRIMARY KEY,
    name TEXT NOT NULL,
    inviter BLOB  -- trusted for this team until the roster that admits us has arrived
) WITHOUT ROWID;
CREATE TABLE projects (root BLOB PRIMARY KEY, team BLOB NOT NULL) WITHOUT ROWID;
"""
_HOW_TO_GET_A_TEAM = "Run `relayd team create NAME`, or `relayd peer add HOST` to join one."


class Team:
    """A team as it stands. Make one per operation, since it remembers what it has read."""

    def __init__(self, node: Node, team_id: bytes, name: str) -> None:
        self.node = node
        self.id = team_id
        self.name = name

    @cached_property
    def roster(self) -> dict[bytes, Standing]:
        return standings(self.node, self.id)

    @cached_property
    def members(self) -> dict[bytes, str]:
        return {key: each.name for key, each in self.roster.items() if each.is_member}

    @cached_property
    def _labels(self) -> dict[bytes, str]:
        # A removed node gives its plain name up to a member that has the same one.
        return labels({key: each.name for key, each in self.roster.items()}) | labels(self.members)

    def node_name(self, key: bytes) -> str:
        return self._labels.get(key) or short_id(key)

    def find_node(self, text: str) -> bytes:
        where = f"`relayd status --team {self.name}` lists the nodes."
        try:
            return pick(self.members, text, "node", where)
        except NotFound:
            return pick({key: each.name for key, each in self.roster.items()}, text, "node", where)

    def require_membership(self) -> Standing:
        standing = self.roster.get(self.node.me)
        if standing is None:
            raise Refused(
                f"This node is still joining the team {self.name}.",
                "Run `relayd sync` while the node that invited it is reachable.",
            )
        if not standing.is_member:
            raise Refused(
                f"This node was removed from the team {self.name}; its history can still be read.",
                "A removed key never returns. To join again, start anew in another RELAYD_HOME.",
            )
        return standing


def team_names(node: Node) -> dict[bytes, str]:
    return dict(node.db.rows("SELECT id, name FROM teams ORDER BY name, id"))


def all_teams(node: Node) -> list[Team]:
    return [Team(node, team, label) for team, label in labels(team_names(node)).items()]


def team_by_id(node: Node, team_id: bytes) -> Team:
    return Team(node, team_id, labels(team_names(node)).get(team_id) or short_id(team_id))


def find_team(node: Node, name: str | None, cwd: str | None = None) -> Team:
    """The team named, else that of the project around `cwd`, else the only one."""
    names = team_names(node)
    if name:
        listed = f"This node has: {', '.join(labels(names).values())}." if names else ""
        return team_by_id(node, pick(names, name, "team", listed or _HOW_TO_GET_A_TEAM))
    if cwd and (project := project_around(node, cwd)):
        return team_by_id(node, project[1])
    if not names:
        raise NotFound("This node is in no team yet.", _HOW_TO_GET_A_TEAM)
    if len(names) > 1:
        raise BadInput(
            f"This node is in {len(names)} teams: {', '.join(labels(names).values())}.",
            "Name one with --team or RELAYD_TEAM.",
        )
    return team_by_id(node, next(iter(names)))


def chosen_teams(node: Node, name: str | None) -> list[Team]:
    """The team named, or all of them."""
    return [find_team(node, name)] if name else all_teams(node)


def projects(node: Node) -> dict[str, bytes]:
    rows = node.db.rows("SELECT root, team FROM projects ORDER BY root")
    return {os.fsdecode(root): team for root, team in rows}


def project_around(node: Node, folder: str) -> tuple[str, bytes] | None:
    """The innermost project that holds the folder: its root and its team."""
    inside = os.path.join(os.path.realpath(folder), "")
    found = [
        each for each in projects(node).items() if inside.startswith(os.path.join(each[0], ""))
    ]
    return max(found, default=None)


def add_project(node: Node, team: bytes, folder: str) -> None:
    if not os.path.isdir(folder):
        raise BadInput(f"{folder} is not a folder.", "Create it, or name the project's folder.")
    with node.transaction():
        root = os.fsencode(os.path.realpath(folder))
        node.db.run("REPLACE INTO projects VALUES (?, ?)", root, team)


def readers(node: Node) -> dict[bytes, frozenset[bytes]]:
    found = {}
    for team, inviter in node.db.rows("SELECT id, inviter FROM teams"):
        rows = dict(node.db.rows("SELECT key, is_member FROM members WHERE team = ?", team))
        joining = [inviter] if inviter and node.me not in rows else []
        found[team] = frozenset([key for key, is_member in rows.items() if is_member] + joining)
    return found
