"""This module finds problems with other members: a wrong clock, a flood, an old release."""

import time
from collections.abc import Iterator

from relayd.common.text import pluralize
from relayd.common.times import format_age
from relayd.status.model import Problem
from relayd.store.ordering import TOLERATED_SKEW_S
from relayd.stubs.old_nodes import stalled_members
from relayd.teams.directory import Team
from relayd.teams.node_reports import read_node_reports
from relayd_sync.links.report import EngineReport
from relayd_sync.replication.peer_limits import LIMITS

_FLOOD_IS_SHOWN_S = 3600
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def peer_problems(team: Team, report: EngineReport) -> Iterator[Problem]:
    """These rest on what a running daemon has heard."""
    yield from _skews(team, report)
    yield from _floods(team, report)
    yield from _stalls(team, report)


def _stalls(team: Team, report: EngineReport) -> Iterator[Problem]:
    contacts = report.contacts.get(team.id, {})
    for key in stalled_members(team):
        if key in contacts and contacts[key].reachable:  # or what it last said may be long stale
            name = team.node_name(key)
            yield Problem(
                f"{name} needs upgrading: it lacks an event that was erased, and release 0.1 can "
                "neither receive nor pass on what was written after that.",
                f"Run `relayd peer upgrade {name}`. Its mail waits, and arrives then.",
                team.name,
            )


def _skews(team: Team, report: EngineReport) -> Iterator[Problem]:
    contacts = report.contacts.get(team.id, {})
    skews = {
        team.node_name(key): word.skew_s
        for key, word in read_node_reports(team.node.home).get(team.id, {}).items()
        if key in team.members and key in contacts and contacts[key].reachable
    }
    me, amounts = team.node_name(team.node.me), skews.values()
    if len(skews) > 1 and all(amounts) and max(amounts) - min(amounts) < TOLERATED_SKEW_S:
        yield Problem(
            f"The clock of this node, {me}, is {_offset(-max(amounts))} the clocks of "
            f"{', '.join(sorted(skews))}.",
            "Set this machine's clock, best by turning on network time.",
            team.name,
        )
        return
    for name, skew_s in sorted(skews.items()):
        if skew_s:
            yield Problem(
                f"The clock of {name} is {_offset(skew_s)} this node's.",
                f"Compare `date -u` on {name} and {me}; turn on network time where it is wrong.",
                team.name,
            )


def _offset(seconds: int) -> str:
    unit, size = next((each for each in _UNITS if abs(seconds) > 0.99 * each[1]), _UNITS[-1])
    amount = pluralize(round(abs(seconds) / size), unit)
    return f"{amount} {'ahead of' if seconds > 0 else 'behind'}"


def _floods(team: Team, report: EngineReport) -> Iterator[Problem]:
    for key, excesses in report.slowed.items():
        for what, at in excesses.items():
            if key in team.members and abs(since := time.time() - at) < _FLOOD_IS_SHOWN_S:
                name, (burst, rate) = team.node_name(key), LIMITS[what]
                yield Problem(
                    f"The node {name} passed the rate limit on {what}, {burst:,} at once and then "
                    f"{rate:,} a second ({format_age(since)}). It is slowed, and no mail is lost.",
                    f"Look for a runaway program there, or run `relayd team remove-node {name}`.",
                    team.name,
                )
