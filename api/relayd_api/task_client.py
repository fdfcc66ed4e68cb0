"""This module holds the Python client's tasks: `client.team(NAME, SEAT).tasks`."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from relayd.tasks.fetch import FetchedWork
from relayd.tasks.model import Handover, PlainMove, State
from relayd.tasks.views import Detail, Summary
from relayd_api.client_wire import path_segment
from relayd_api.file_client import Attachable, FileClient
from relayd_auth.errors import BadInput


class TaskClient:
    def __init__(
        self, call: Callable[..., Any], seat: str | None, files: FileClient | None = None
    ) -> None:
        self._call, self._seat, self._files = call, seat, files

    def _upload(self, attach: Sequence[Attachable]) -> list[str] | None:
        if self._files is not None:
            return self._files.upload_all(attach)
        if attach:
            raise BadInput("This client cannot upload files.", "Use `client.team(NAME).tasks`.")
        return None

    def _act(self, method: str, path: str, /, **values: Any) -> Detail:
        task: Detail = self._call(Detail, method, path, seat=self._seat, **values)
        return task

    def _path(self, task: str, action: str = "") -> str:
        return f"/tasks/{path_segment(task)}{action}"

    def find(self, state: State | None = None, **page: int | str) -> list[Summary]:
        """`page` is any of limit, skip and since."""
        found: list[Summary] = self._call(list[Summary], "GET", "/tasks", state=state, **page)
        return found

    def show(self, task: str) -> Detail:
        found: Detail = self._call(Detail, "GET", self._path(task))
        return found

    def fetch(
        self, task: str, folder: str | os.PathLike[str] = ".", timeout: float | None = None
    ) -> FetchedWork:
        """Make the task's branch in the clone at `folder`."""
        path, clone = self._path(task, "/fetch"), os.path.abspath(folder)
        found: FetchedWork = self._call(FetchedWork, "POST", path, folder=clone, timeout=timeout)
        return found

    def add(self, title: str, **fields: Any) -> Detail:
        """`fields`: description, acceptance, scope, priority, assignee, tag, after, backlog."""
        return self._act("POST", "/tasks", title=title, **fields)

    def edit(self, task: str, **fields: Any) -> Detail:
        return self._act("PATCH", self._path(task), **fields)

    def note(self, task: str, text: str, *, attach: Sequence[Attachable] = ()) -> Detail:
        uploads = self._upload(attach)
        return self._act("POST", self._path(task, "/note"), text=text, attach=uploads)

    def next(self, *, confirm: bool = False, timeout: float | None = None) -> Detail:
        return self._act("POST", "/next-task", confirm=confirm, timeout=timeout)

    def claim(self, task: str, *, confirm: bool = False, timeout: float | None = None) -> Detail:
        return self._act("POST", self._path(task, "/claim"), confirm=confirm, timeout=timeout)

    def move(self, task: str, move: PlainMove, note: str = "") -> Detail:
        return self._act("POST", self._path(task, "/move"), move=move, note=note)

    def hand_over(
        self,
        task: str,
        handover: Handover,
        to: str | None = None,
        *,
        attach: Sequence[Attachable] = (),
    ) -> Detail:
        path, uploads = self._path(task, "/handover"), self._upload(attach)
        return self._act("POST", path, handover=handover, to=to, attach=uploads)
