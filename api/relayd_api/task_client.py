"""The Python client's tasks: `client.team(NAME, SEAT).tasks`."""

from collections.abc import Callable
from typing import Any

from relayd.tasks.model import Handover, PlainMove, State
from relayd.tasks.views import Detail, Summary
from relayd_api.client_wire import segment


class TaskClient:
    def __init__(self, call: Callable[..., Any], seat: str | None) -> None:
        self._call, self._seat = call, seat

    def _act(self, method: str, path: str, /, **values: Any) -> Detail:
        task: Detail = self._call(Detail, method, path, seat=self._seat, **values)
        return task

    def _path(self, task: str, action: str = "") -> str:
        return f"/tasks/{segment(task)}{action}"

    def find(self, state: State | None = None, **page: int) -> list[Summary]:
        """`page` is any of limit and skip."""
        found: list[Summary] = self._call(list[Summary], "GET", "/tasks", state=state, **page)
        return found

    def show(self, task: str) -> Detail:
        found: Detail = self._call(Detail, "GET", self._path(task))
        return found

    def add(self, title: str, **fields: Any) -> Detail:
        """`fields`: description, acceptance, scope, priority, assignee, tag, after, backlog."""
        return self._act("POST", "/tasks", title=title, **fields)

    def edit(self, task: str, **fields: Any) -> Detail:
        return self._act("PATCH", self._path(task), **fields)

    def note(self, task: str, text: str) -> Detail:
        return self._act("POST", self._path(task, "/note"), text=text)

    def next(self, *, confirm: bool = False, timeout: float | None = None) -> Detail:
        return self._act("POST", "/next-task", confirm=confirm, timeout=timeout)

    def claim(self, task: str, *, confirm: bool = False, timeout: float | None = None) -> Detail:
        return self._act("POST", self._path(task, "/claim"), confirm=confirm, timeout=timeout)

    def move(self, task: str, move: PlainMove, note: str = "") -> Detail:
        return self._act("POST", self._path(task, "/move"), move=move, note=note)

    def hand_over(self, task: str, handover: Handover, to: str | None = None) -> Detail:
        return self._act("POST", self._path(task, "/handover"), handover=handover, to=to)
