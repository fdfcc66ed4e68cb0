"""This module holds the Python client's schedules: `client.team(NAME, SEAT).schedules`."""

from collections.abc import Callable
from typing import Any

from relayd.schedules.operations import Schedule
from relayd_api.client_wire import path_segment


class ScheduleClient:
    def __init__(self, call: Callable[..., Any], seat: str | None) -> None:
        self._call, self._seat = call, seat

    def add(
        self, to: str | list[str], body: str, *, delay: str | None = None, **more: Any
    ) -> Schedule:
        """Give `delay`, `at` or `cron`. `more` also takes timezone, subject, expires and urgent."""
        fields = {"from": self._seat, "in": delay, **more}
        added: Schedule = self._call(Schedule, "POST", "/schedules", to=to, body=body, **fields)
        return added

    def find(self) -> list[Schedule]:
        found: list[Schedule] = self._call(list[Schedule], "GET", "/schedules", seat=self._seat)
        return found

    def remove(self, schedule: str) -> None:
        query = f"?seat={path_segment(self._seat)}" if self._seat else ""
        self._call(type(None), "DELETE", f"/schedules/{path_segment(schedule)}{query}")
