"""This module reports the schedules that cannot be sent."""

from collections.abc import Iterator

from relayd.common.problem import Problem
from relayd.common.text import one_line, pluralize
from relayd.store.node import Node


def schedule_problems(node: Node, *, has_daemon: bool) -> Iterator[Problem]:
    query = "SELECT id, failure FROM schedules WHERE failure IS NOT NULL ORDER BY id"
    for schedule, failure in node.db.rows(query):
        yield Problem(
            f"The schedule {schedule} was not sent: {one_line(failure)}",
            f"See `relayd schedule list`, and drop it with `relayd schedule remove {schedule}`.",
        )
    if not has_daemon and (count := node.db.value("SELECT count(due_ms) FROM schedules")):
        yield Problem(
            f"The daemon is down, so {pluralize(count, 'schedule')} cannot be sent.",
            "Run `relayd up`.",
        )
