"""This module gives this node's problems the form in which they travel to its teams."""

import os
import re
import time
from functools import lru_cache

from relayd.attention.model import item_id
from relayd.broker.broker_status import broker_problems, broker_statuses
from relayd.daemon.record import DaemonRecord, running_daemon
from relayd.links.link_status import link_statuses
from relayd.seats.directory import Seats
from relayd.seats.health import MAX_TEXT
from relayd.status import problems
from relayd.status.model import Problem
from relayd.store.node import Node
from relayd.teams.directory import Team, all_teams
from relayd.teams.known_nodes import peer_labels
from relayd.teams.node_reports import MAX_PROBLEMS, ReportedProblem, read_node_reports
from relayd.wake import budget
from relayd_sync.links.report import read_report

RECHECK_S = 10.0  # how soon the daemon sees a problem that nothing notifies it of
STARTING_S = 0.1
_BUILD_RECHECK_S = 60
NO_TEAM = b""
# Counts, ages and the state of a retry change while a problem stays the same one.
_CHANGING = re.compile(r"(?<![\w-])\d[\d,.]*[a-z]?\b( \w+)?|has recovered|is being retried")


@lru_cache(maxsize=1)
def _daemon_problems(daemon: DaemonRecord | None, is_needed: bool, minute: float) -> list[Problem]:
    """Comparing builds looks at every source file, so the answer is kept for the minute."""
    return list(problems.daemon_problems(daemon, needed=is_needed))


def own_problems(node: Node) -> dict[bytes, list[ReportedProblem]]:
    """By the team that may hear of them. Under `NO_TEAM` are all that belong to no one team."""
    daemon, report, teams = (
        running_daemon(node.home),
        read_report(node.home.link_report),
        all_teams(node),
    )
    links = link_statuses(node, report, running=daemon is not None)
    is_needed = any(len(each.members) > 1 for each in teams)
    of_machine = [
        *_daemon_problems(daemon, is_needed, time.monotonic() // _BUILD_RECHECK_S),
        *problems.machine_problems(node, daemon),
        *problems.config_problems(node.home),
    ]
    first_seen = {
        each.id: each.since_ms
        for reports in read_node_reports(node.home).values()
        if node.me in reports
        for each in reports[node.me].problems
    }
    now_ms = node.now_ms()
    if not daemon:  # Nothing notes when a problem begins, so it counts from the daemon's last word.
        written = filter(os.path.exists, (node.home.key, node.home.link_report))
        now_ms = int(max(map(os.path.getmtime, written)) * 1000)

    def reported(
        problem: Problem, team: Team | None = None, paused: str | None = None
    ) -> ReportedProblem:
        identity = item_id(node.me, team and team.id, _CHANGING.sub("", problem.what), paused)
        what, fix = problem.what[:MAX_TEXT], problem.fix[:MAX_TEXT]
        return ReportedProblem(
            identity, what, fix, first_seen.get(identity, now_ms), bool(team), paused
        )

    of_peers = list(problems.link_problems(links))
    if report.faults:
        of_peers += problems.fault_problems(report, peer_labels(node))
    # A broker that is down is like a link that is away: a laptop may only have lost its network.
    brokers = broker_statuses(node, report, running=daemon is not None)
    of_peers += broker_problems([each for each in brokers if each.state != "down"])
    found = {NO_TEAM: [reported(each) for each in (*of_machine, *of_peers)][:MAX_PROBLEMS]}
    for team in teams:
        paused = {budget.describe_pause(team, whose)[0]: whose for whose in budget.pauses(team)}
        of_team = problems.team_problems(Seats(team), report, daemon)
        to_members = [link for link in links if link.peer in team.members.values()]
        # Each member sees for itself that a broker is full, wiped or lying.
        refusing = [each for each in brokers if (each.team, each.state) == (team.name, "refused")]
        found[team.id] = [
            *map(reported, (*of_machine, *problems.link_problems(to_members))),
            *map(reported, broker_problems(refusing)),
            *(reported(each, team, paused.get(each.what)) for each in of_team),
        ][:MAX_PROBLEMS]
    return found
