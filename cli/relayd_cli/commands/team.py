"""The `team` commands create and join teams, and manage their nodes."""

import shlex

import click

from relayd.access import invitations, membership
from relayd.broker.model import BrokerRequest
from relayd.common.text import join_words
from relayd.seats.directory import count_open_seats
from relayd.seats.people import open_own_mailbox
from relayd.status.fleet import status
from relayd.teams.directory import Team, all_teams, projects
from relayd_auth.errors import BadInput
from relayd_cli import options
from relayd_cli.commands.broker import broker_command, broker_login_options
from relayd_cli.commands.project import assign
from relayd_cli.options import (
    complete_node,
    json_option,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table, print_value
from relayd_sync.broker.settings import BrokerLogin, saved_brokers


@click.group("team")
def team_command() -> None:
    """Create, join and manage teams."""


team_command.add_command(broker_command)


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
    """Create a team on this node. Safe to repeat."""
    node = open_node()
    with node.transaction():
        team, is_new = membership.create_team(node, name)
        open_own_mailbox(team, this_caller())
        added = [] if project is None else [assign(team, project)[1]]
    text = f"Created the team {team.name}." if is_new else f"The team {team.name} exists already."
    print_outcome(as_json, _summary(team), "\n".join([text, *added]))


@team_command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List this node's teams."""
    node = open_node()
    if as_json:
        print_json(status(node).teams)
    elif teams := all_teams(node):
        rows = [
            (
                team.name,
                ", ".join(sorted(map(team.node_name, team.members))),
                count_open_seats(team),
                ", ".join(root for root, owner in projects(node).items() if owner == team.id),
            )
            for team in teams
        ]
        print_table(["team", "nodes", "seats", "projects"], rows)
    else:
        print_stderr("No team yet; `relayd team create NAME` makes one.")


@team_command.command("rename")
@click.argument("team", shell_complete=options.complete_team)
@click.argument("name")
@json_option
def rename(team: str, name: str, as_json: bool) -> None:
    """Change what a team is called on this node."""
    chosen, renamed = membership.rename_team(open_node(), this_caller(team), name)
    print_outcome(as_json, _summary(renamed), f"{chosen.name} is now {renamed.name} on this node.")


@team_command.command("invite")
@click.argument("name", metavar="[TEAM]", required=False, shell_complete=options.complete_team)
@click.option(
    "--expires", type=options.Duration(), default="1h", metavar="TIME", help="[default: 1h]"
)
@team_option
@json_option
def invite(name: str | None, expires: float, team: str | None, as_json: bool) -> None:
    """Print a token with which one node can join, through this one."""
    node = open_node()
    invitation = invitations.invite(node, this_caller(name or team), expires)
    print_value(as_json, {"token": invitation.token()}, invitation.token())
    print_stderr("On the other machine: relayd team join TOKEN --via 'ssh THIS-HOST relayd tunnel'")
    if broker := saved_brokers(node).get(invitation.team):
        print_stderr(
            f"Or: relayd team join TOKEN --broker {shlex.quote(','.join(broker.urls))}\n"
            "Add the options for TLS and credentials that `team broker set` took here.\n"
            "This node must be awake once after that, before the token expires; see --expires."
        )


@team_command.command("join")
@click.argument("token")
@options.carrier_options
@click.option("--broker", metavar="URL", help="The team's broker; the inviter may be asleep.")
@broker_login_options
@options.timeout_option(10)
@json_option
def join(
    token: str,
    at: str | None,
    via: str | None,
    broker: str | None,
    login: BrokerLogin,
    timeout: float,
    as_json: bool,
) -> None:
    """Join a team by invitation, start the daemon, and keep the link.

    With --broker, a join that is not answered within --timeout is finished by the daemon.
    """
    from relayd.links.broker_join import join_through_broker
    from relayd.links.operations import join_team
    from relayd_cli.sync_runner import sync

    if [at, via, broker].count(None) != 2:
        raise BadInput(
            "Say how to reach that node, in one way.",
            "Give --at HOST:PORT, --via 'ssh HOST relayd tunnel', or --broker URL.",
        )
    if broker is None and login != BrokerLogin():
        raise BadInput("Credentials and certificates are for a broker.", "Give --broker URL.")
    node, caller = open_node(), this_caller()
    if broker is None:
        team = join_team(node, caller, token, sync, at=at, via=via)
    else:
        request = BrokerRequest(url=broker, login=login)
        team = join_through_broker(node, caller, token, request, sync, timeout)
    waiting = node.me not in team.members
    text = f"Joined {team.name} as {team.node_name(node.me)}."
    if waiting:
        text = (
            f"Asked to join {team.name}. The daemon finishes once the inviter has been on this "
            "broker; `relayd status` shows when."
        )
    print_outcome(as_json, _summary(team) | ({"waiting": waiting} if broker else {}), text)


@team_command.command("leave")
@click.argument("name", metavar="[TEAM]", required=False, shell_complete=options.complete_team)
@click.option("--force", is_flag=True, help="Despite running agents, unsent mail or no admin.")
@options.timeout_option(60)
@team_option
@json_option
def leave(name: str | None, force: bool, timeout: float, team: str | None, as_json: bool) -> None:
    """Send what is waiting, tell the other nodes, and leave. It can be joined again."""
    from relayd.links.leaving import leave_team
    from relayd_cli.sync_runner import sync

    left = leave_team(open_node(), this_caller(name or team), sync, force=force, timeout=timeout)
    parts = {"Told": left.told, "Removed the seats": left.seats, "Forgot": left.projects}
    lines = [f"{what} {join_words(names)}." for what, names in parts.items() if names]
    print_outcome(as_json, left, "\n".join([f"Left {left.team}.", *lines]))
    for warning in left.warnings:
        print_stderr(warning)


@team_command.command("remove-node")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@team_option
@json_option
def remove_node(name: str, team: str | None, as_json: bool) -> None:
    """Remove a node for good. It keeps the mail that it has."""
    chosen = membership.remove_node(open_node(), this_caller(team), name)
    print_outcome(as_json, {"removed": name}, f"Removed {name} from {chosen.name}.")


@team_command.group("admin")
def admin() -> None:
    """Choose the nodes that may admit and remove members. Only the founder can."""


@admin.command("add")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@team_option
@json_option
def add_admin(name: str, team: str | None, as_json: bool) -> None:
    """Make a member an admin."""
    chosen = membership.set_admin(open_node(), this_caller(team), name, admin=True)
    print_outcome(as_json, {"node": name, "role": "admin"}, f"{name} is an admin of {chosen.name}.")


@admin.command("remove")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@team_option
@json_option
def remove_admin(name: str, team: str | None, as_json: bool) -> None:
    """Make an admin a plain member. Those that it admitted stay."""
    chosen = membership.set_admin(open_node(), this_caller(team), name, admin=False)
    print_outcome(
        as_json, {"node": name, "role": "member"}, f"{name} is a member of {chosen.name}."
    )
