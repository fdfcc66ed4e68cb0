"""This module keeps the teams that this node knows, under their local names, and the
nodes in them.
"""

import os
from functools import cached_property

from relayd.common.names import fold, resolve_name, short_id, unique_labels
from relayd.store.node import Node
from relayd.system.paths import is_inside, same_path
from relayd.teams.members import DecodedRoster, decoded_roster
from relayd.teams.roster import Membership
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
    """This is a team as it stands. Make one per operation, since it remembers what it has read."""

    def __init__(self, node: Node, team_id: bytes, name: str) -> None:
        self.node = node
        self.id = team_id
        self.name = name

    @cached_property
    def _decoded(self) -> DecodedRoster:
        return decoded_roster(self.node, self.id)

    @property
    def roster(self) -> dict[bytes, Membership]:
        return self._decoded.standings

    @property
    def members(self) -> dict[bytes, str]:
        return self._decoded.member_names

    def node_name(self, key: bytes) -> str:
        return self._decoded.labels.get(key) or short_id(key)

    def formerly_called(self, text: str) -> list[bytes]:
        name, _, suffix = fold(text.strip()).partition("~")
        keys = (key for key in self.members if key.hex().startswith(suffix))
        return [key for key in keys if name in self.roster[key].former_names]

    def find_node(self, text: str) -> bytes:
        where = f"`relayd status --team {self.name}` lists the nodes."
        try:
            return resolve_name(self.members, text, "node", where)
        except NotFound:
            if len(renamed := self.formerly_called(text)) == 1:
                return renamed[0]
            return resolve_name(self._decoded.names, text, "node", where)

    def require_membership(self) -> Membership:
        standing = self.roster.get(self.node.me)
        if standing is None:
            raise Refused(
                f"This node is still joining the team {self.name}.",
                "Run `relayd sync` while the node that invited it is reachable, "
                "or once it has been on the team's broker.",
            )
        if standing.has_left and self.id not in team_names(self.node):
            raise Refused(
                "This node has left that team.", "Do this on one of its nodes, or join it again."
            )
        if standing.has_left and not standing.cuts:
            raise Refused(
                f"This node is leaving the team {self.name}.", "Run `relayd team leave` to finish."
            )
        if not standing.is_member:
            raise Refused(
                f"This node was removed from the team {self.name}; its history can still be read.",
                "A removed key never returns. To join again, start again in a new RELAYD_HOME.",
            )
        return standing


def team_names(node: Node) -> dict[bytes, str]:
    return dict(node.db.rows("SELECT id, name FROM teams ORDER BY name, id"))


def all_teams(node: Node) -> list[Team]:
    return [Team(node, team, label) for team, label in unique_labels(team_names(node)).items()]


def team_by_id(node: Node, team_id: bytes) -> Team:
    return Team(node, team_id, unique_labels(team_names(node)).get(team_id) or short_id(team_id))


def find_team(node: Node, name: str | None, cwd: str | None = None) -> Team:
    """The team named, else that of the project around `cwd`, else the only one."""
    names = team_names(node)
    if name:
        listed = f"This node has: {', '.join(unique_labels(names).values())}." if names else ""
        return team_by_id(node, resolve_name(names, name, "team", listed or _HOW_TO_GET_A_TEAM))
    if cwd and (project := enclosing_project(node, cwd)):
        return team_by_id(node, project[1])
    if not names:
        raise NotFound("This node is in no team yet.", _HOW_TO_GET_A_TEAM)
    if len(names) > 1:
        raise BadInput(
            f"This node is in {len(names)} teams: {', '.join(unique_labels(names).values())}.",
            "Name one with --team or RELAYD_TEAM.",
        )
    return team_by_id(node, next(iter(names)))


def select_teams(node: Node, name: str | None) -> list[Team]:
    """The team named, or all of them."""
    return [find_team(node, name)] if name else all_teams(node)


def projects(node: Node) -> dict[str, bytes]:
    rows = node.db.rows("SELECT root, team FROM projects ORDER BY root")
    return {os.fsdecode(root): team for root, team in rows}


def enclosing_project(node: Node, folder: str) -> tuple[str, bytes] | None:
    """The innermost project that holds the folder, in any git worktree: its root and team."""
    real = os.path.realpath(folder)
    known = projects(node).items()
    found = [each for each in known if is_inside(real, each[0])]
    if known and not found:
        found = [each for each in known if _is_in_worktree_of(real, each[0])]
    return max(found, key=lambda each: len(each[0]), default=None)


def _is_in_worktree_of(folder: str, root: str) -> bool:
    from relayd.teams.git_worktrees import places_in_repositories  # here, to keep a send quick

    repository, part = next(places_in_repositories(root), ("", ""))
    return any(
        same_path(repository, other) and is_inside(path, part)
        for other, path in places_in_repositories(folder)
    )


def add_project(node: Node, team: bytes, folder: str) -> None:
    if not os.path.isdir(folder):
        raise BadInput(f"{folder} is not a folder.", "Create it, or name the project's folder.")
    with node.transaction():
        real = os.path.realpath(folder)
        for root in [known for known in projects(node) if same_path(known, real)] or [real]:
            node.db.run("REPLACE INTO projects VALUES (?, ?)", os.fsencode(root), team)
