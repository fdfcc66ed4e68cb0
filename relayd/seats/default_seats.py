"""This module names the seat of an agent that starts in a project and was given no name."""

import os
from itertools import count

from relayd.common import next_steps
from relayd.common.names import MAX_NAME, make_name
from relayd.seats import bindings
from relayd.seats.directory import Seats
from relayd.teams.directory import Team
from relayd_auth.errors import Refused

_NUMBERED_STEM = MAX_NAME - 6  # characters; a name that is cut to its limit must keep its number


def free_default_seat(team: Team, project: str, harness: str) -> str:
    """Return the usual seat, or else the first of NAME-2, NAME-3 and so on that is free here."""
    node, seats, root = team.node, Seats(team), os.fsencode(project)
    rows = node.db.rows("SELECT project, harness, seat FROM usual_seats WHERE team = ?", team.id)
    others = {seat for *whose, seat in rows if whose != [root, harness]}

    def is_ours(name: str) -> bool:
        holder = seats.reached_by(name)
        return name not in others and (holder is None or holder.node == node.me)

    folder = os.path.basename(project)
    names = [seat for *whose, seat in rows if whose == [root, harness]] + [harness]
    names += [f"{harness}-{end}" for end in (node.name, folder, f"{node.name}-{folder}")]
    usual = next(filter(is_ours, (make_name(each, harness) for each in names)), None)
    if usual is None:
        raise Refused(
            f"The default seats of {harness} are taken.", ("Run ", next_steps.CLAIM_SEAT, ".")
        )
    node.db.run("REPLACE INTO usual_seats VALUES (?, ?, ?, ?)", root, harness, team.id, usual)
    stem = usual[:_NUMBERED_STEM].rstrip("-")
    numbered = (f"{stem}-{number}" if number > 1 else usual for number in count(1))
    ours = (seats.first_name(name, node.me) for name in numbered if is_ours(name))
    return next(name for name in ours if not bindings.holder(node, team.id, name))
