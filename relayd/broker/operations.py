"""These operations set and remove the broker that this node uses for a team."""

import msgspec

from relayd.broker.broker_status import current_brokers
from relayd.broker.model import BrokerRequest, BrokerStatus
from relayd.broker.setting import make_setting
from relayd.seats.caller import Caller, refuse_agents, team_of
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_auth.errors import NotFound, RelaydError
from relayd_sync.broker.errors import BrokerDown, BrokerError
from relayd_sync.broker.settings import BrokerSetting, forget_broker, save_broker, saved_brokers


def team_to_set(node: Node, caller: Caller) -> Team:
    refuse_agents(node, caller, "set a broker")
    team = team_of(node, caller)
    if node.me in team.roster:  # A node that is still joining may have to mend its setting.
        team.require_membership()
    return team


async def checked_setting(request: BrokerRequest) -> BrokerSetting:
    """It uses the network, so it runs outside any transaction."""
    setting = make_setting(request.url, request.login)
    from relayd_sync.broker.connection import connect

    if request.check:
        try:
            async with connect(setting) as connection:
                await connection.check_jetstream()
        except BrokerError as error:
            is_down = isinstance(error, BrokerDown)
            step = "Check the URL, or add --no-check to save it anyway."
            kind: type[RelaydError] = type(error)
            raise kind(
                f"{error.cause} Nothing was changed.", step if is_down else error.next_step
            ) from None
    return setting


def set_broker(node: Node, caller: Caller, setting: BrokerSetting) -> None:
    with node.transaction():
        team = team_to_set(node, caller).id
        join = saved_brokers(node).get(team, setting).join
        save_broker(node, team, msgspec.structs.replace(setting, join=join))


def show_broker(node: Node, caller: Caller) -> BrokerStatus:
    team = team_of(node, caller)
    for each in current_brokers(node):
        if each.team == team.name:
            return each
    raise NotFound(
        f"This node uses no broker for {team.name}.", "`relayd team broker set URL` sets one."
    )


def remove_broker(node: Node, caller: Caller) -> bool:
    """Return whether one was set. What the broker holds stays there, for the other nodes."""
    refuse_agents(node, caller, "remove a broker")
    team = team_of(node, caller)
    was_set = team.id in saved_brokers(node)
    forget_broker(node, team.id)
    return was_set
