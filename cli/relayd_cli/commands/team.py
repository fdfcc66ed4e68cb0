import click

from relayd.links.peers import make_dial
from relayd.status.fleet import status
from relayd.teams import invitations, membership
from relayd.teams.directory import Team, team_by_id
from relayd_auth.invitations import Invitation
from relayd_cli import options
from relayd_cli.options import complete_node, json_option, open_node, open_team, team_option
from relayd_cli.output import remark, result, say_json, table


@click.group("team")
def team_command() -> None:
    """Create, join and manage teams."""


def _summary(team: Team) -> dict[str, object]:
    return {
        "name": team.name,
        "id": team.id.hex(),
        "nodes": sorted(map(team.node_name, team.members)),
    }


@team_command.command("create")
@click.argument("name", metavar="TEAM")
@click.option(
    "--project", type=click.Path(), metavar="DIR", help="Commands run under DIR use this team."
)
@json_option
def create(name: str, project: str | None, as_json: bool) -> None:
    """Found a team on this node. Safe to repeat."""
    team, is_new = membership.create_team(open_node(), name, project)
    text = f"Created the team {team.name}." if is_new else f"The team {team.name} exists already."
    result(as_json, _summary(team), text)


@team_command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List this node's teams."""
    teams = status(open_node()).teams
    if as_json:
        say_json(teams)
    elif teams:
        rows = [
            (t.name, ", ".join(n.name for n in t.nodes), len(t.seats), ", ".join(t.projects))
            for t in teams
        ]
        table(["team", "nodes", "seats", "projects"], rows)
    else:
        remark("No team yet; `relayd team create NAME` makes one.")


@team_command.command("rename")
@click.argument("team", shell_complete=options.complete_team)
@click.argument("name")
@json_option
def rename(team: str, name: str, as_json: bool) -> None:
    """Change what a team is called on this node."""
    chosen = open_team(team)
    membership.rename_team(chosen, name)
    renamed = team_by_id(chosen.node, chosen.id)
    result(as_json, _summary(renamed), f"{chosen.name} is now {renamed.name} on this node.")


@team_command.command("invite")
@click.argument("name", metavar="[TEAM]", required=False, shell_complete=options.complete_team)
@click.option(
    "--expires", type=options.Duration(), default="1h", metavar="TIME", help="[default: 1h]"
)
@team_option
@json_option
def invite(name: str | None, expires: float, team: str | None, as_json: bool) -> None:
    """Print a token with which one node can join, through this one."""
    token = invitations.invite(open_team(name or team), expires).token()
    result(as_json, {"token": token}, token)
    remark("On the other machine: relayd team join TOKEN --via 'ssh THIS-HOST relayd tunnel'")


@team_command.command("join")
@click.argument("token")
@options.carrier_options
@json_option
def join(token: str, at: str | None, via: str | None, as_json: bool) -> None:
    """Join a team by invitation, start the daemon, and keep the link."""
    from relayd.links import dialling
    from relayd_cli.syncing import bring_up_link

    invitation, node = Invitation.parse(token), open_node()
    joined = dialling.join(node, invitation, make_dial(invitation.inviter, at, via))
    bring_up_link(node, invitation.inviter)
    team = team_by_id(node, joined.id)
    team.require_membership()
    result(as_json, _summary(team), f"Joined {team.name} as {team.node_name(node.me)}.")


@team_command.command("remove-node")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@team_option
@json_option
def remove_node(name: str, team: str | None, as_json: bool) -> None:
    """Remove a node for good. It keeps the mail that it has."""
    chosen = open_team(team)
    membership.remove_node(chosen.node, chosen.id, name)
    result(as_json, {"removed": name}, f"Removed {name} from {chosen.name}.")


@team_command.group("admin")
def admin() -> None:
    """Choose the nodes that may admit and remove members. Only the founder can."""


@admin.command("add")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@team_option
@json_option
def add_admin(name: str, team: str | None, as_json: bool) -> None:
    """Make a member an admin."""
    chosen = open_team(team)
    membership.set_admin(chosen.node, chosen.id, name, admin=True)
    result(as_json, {"node": name, "role": "admin"}, f"{name} is an admin of {chosen.name}.")


@admin.command("remove")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@team_option
@json_option
def remove_admin(name: str, team: str | None, as_json: bool) -> None:
    """Make an admin a plain member. Those that it admitted stay."""
    chosen = open_team(team)
    membership.set_admin(chosen.node, chosen.id, name, admin=False)
    result(as_json, {"node": name, "role": "member"}, f"{name} is a member of {chosen.name}.")
