"""This module reports the state of each team's broker."""

from collections.abc import Iterator

from relayd.broker.model import BrokerStatus
from relayd.common.problem import Problem
from relayd.common.text import one_line
from relayd.common.times import rfc3339
from relayd.daemon.record import running_daemon
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_sync.broker.settings import saved_brokers
from relayd_sync.links.report import BrokerReport, EngineReport, read_report


def broker_statuses(node: Node, report: EngineReport, *, running: bool) -> list[BrokerStatus]:
    found = []
    for team, setting in saved_brokers(node).items():
        said = report.brokers.get(team) or BrokerReport()
        if setting.join and said.state == "up":
            said = BrokerReport(
                "connecting",
                "This node has asked to join, and its inviter has not answered yet.",
                "Run `relayd sync` on the inviter, which must use this broker.",
            )
        found.append(
            BrokerStatus(
                team=team_by_id(node, team).name,
                urls=list(setting.urls),
                state=said.state if running else "stopped",
                error=one_line(said.error) if said.error else None,
                next_step=said.next_step,
                last_success=rfc3339(int(said.last_success * 1000)) if said.last_success else None,
                carries_mail=running and said.carries_mail,
            )
        )
    return sorted(found, key=lambda each: each.team)


def current_brokers(node: Node) -> list[BrokerStatus]:
    running = running_daemon(node.home) is not None
    return broker_statuses(node, read_report(node.home.link_report), running=running)


def broker_problems(brokers: list[BrokerStatus]) -> Iterator[Problem]:
    """They name no team in their field, since a granted key is not shown this machine's links."""
    for each in brokers:
        if each.error and each.state != "stopped":
            yield Problem(f"{each.team} (broker {each.state}): {each.error}", each.next_step or "")
