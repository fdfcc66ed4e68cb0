"""This module holds the Python client. It imports no server and no SSH library."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Self, TypeVar

import httpx
import msgspec

from relayd.attention.model import AttentionItem
from relayd.broker.model import BrokerStatus
from relayd.common.home import Home
from relayd.control.actions import Result
from relayd.control.approvals import Approval
from relayd.control.audit import Numbered
from relayd.control.definitions import DefinitionSummary
from relayd.files.pruning import PruneResult
from relayd.mail.inbox import Counts, Listed
from relayd.mail.messages import Message
from relayd.mail.receipts import Delivery
from relayd.mail.sending import Accepted, Draft
from relayd.mail.stale import Retraction
from relayd.mail.unused_seats import Pruned
from relayd.rooms.directory import ListedRoom
from relayd.rooms.events import Wake
from relayd.scrubbing.report import ErasureReport
from relayd.search.finding import Hit
from relayd.seats.history import BindingSummary
from relayd.status.model import SeatStatus, Status, Synced, TeamStatus
from relayd.status.report import FleetReport
from relayd.tasks.model import Handover
from relayd.tasks.worktrees import Worktree
from relayd_api.client_wire import (
    error_from_problem,
    open_http,
    parse_url,
    path_segment,
    read_error,
    read_events,
    read_items,
    read_messages,
    request_arguments,
)
from relayd_api.file_client import Attachable, FileClient
from relayd_api.schedule_client import ScheduleClient
from relayd_api.task_client import TaskClient
from relayd_auth.errors import BadInput, TimedOut, Unreachable
from relayd_auth.keys import SigningKey
from relayd_sync.util.sockets import short_path

__all__ = ["Client", "Draft", "Handover", "Home", "RoomClient", "SigningKey", "TeamClient"]

T = TypeVar("T")
Arrivals = Iterator[tuple[str, Message]]
Waiting = Callable[[str], None] | None  # gets a sentence if a person must approve


class Client:
    """Use `Client()` for the default home's socket, or `Client(url=..., key=...)` over TCP."""

    def __init__(
        self, home: Home | None = None, *, url: str | None = None, key: SigningKey | None = None
    ) -> None:
        stack = ExitStack()
        self._close = weakref.finalize(self, stack.close)
        auth, socket = None, None
        if url and key and not home:
            from relayd_auth.requests import SignRequests

            auth, self._where = SignRequests(key), url
        elif url or key:
            raise BadInput("A client takes a home, or a URL with a key.", "Give one of the two.")
        else:
            self._where = (home or Home.from_environment()).api_socket
            socket = stack.enter_context(short_path(self._where))
        self._http = stack.enter_context(
            open_http(
                base_url=f"{(url or 'http://relayd').rstrip('/')}/v1",
                transport=httpx.HTTPTransport(uds=socket),
                auth=auth,
                timeout=httpx.Timeout(None, connect=10),
            )
        )

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def status(self) -> Status:
        return self.call(Status, "GET", "/status")

    def attention(self) -> list[AttentionItem]:
        return self.call(list[AttentionItem], "GET", "/attention")

    def dismiss(self, item: str) -> AttentionItem:
        return self.call(AttentionItem, "POST", f"/attention/{path_segment(item)}/dismiss")

    def report(
        self, since: str | None = None, team: str | None = None, limit: int | None = None
    ) -> FleetReport:
        return self.call(FleetReport, "GET", "/report", since=since, team=team, limit=limit)

    def sync(self, timeout: float = 30) -> Synced:
        return self.call(Synced, "POST", "/sync", timeout=timeout)

    def prune_files(self, **more: Any) -> PruneResult:
        """`more` is any of older_than, all, damaged and dry_run."""
        return self.call(PruneResult, "POST", "/files/prune", **more)

    def teams(self) -> list[TeamStatus]:
        return self.call(list[TeamStatus], "GET", "/teams")

    def rename_node(self, name: str) -> Status:
        return self.call(Status, "POST", "/node/rename", name=name)

    def create_team(self, name: str) -> TeamStatus:
        return self.call(TeamStatus, "POST", "/teams", name=name)

    def audit(self, sender: str | None = None, **wanted: Any) -> list[Numbered]:
        """`wanted` is any of op, team, target, decision, since_s, before, entries and limit."""
        return self.call(list[Numbered], "GET", "/audit", **wanted | {"from": sender})

    def approvals(self) -> list[Approval]:
        return self.call(list[Approval], "GET", "/approvals")

    def search(self, query: str, team: str | None = None, limit: int | None = None) -> list[Hit]:
        return list(self.items(list[Hit], "GET", "/search", q=query, team=team, limit=limit))

    def team(self, name: str, seat: str | None = None) -> "TeamClient":
        return TeamClient(self, name, seat)

    def room(self, room: str, seat: str | None = None) -> "RoomClient":
        """By its id alone, or by a name that only one room has."""
        found = self.call(ListedRoom, "GET", f"/rooms/{path_segment(room)}")
        return RoomClient(self, found, seat)

    def call(self, kind: type[T], method: str, path: str, /, **values: Any) -> T:
        """Any route under /v1. The values are a GET's query, and otherwise the JSON body."""
        with self.stream(method, path, **request_arguments(method, values)) as response:
            return msgspec.json.decode(response.read() or b"null", type=kind)

    def items(self, kind: type[list[T]], method: str, path: str, /, **values: Any) -> Iterator[T]:
        """As `call`, for a route that answers with a list. Each item is given as it arrives."""
        with self.stream(method, path, **request_arguments(method, values)) as response:
            yield from read_items(response, kind)

    @contextmanager
    def stream(self, method: str, path: str, **how: Any) -> Iterator[httpx.Response]:
        url = parse_url(self._http.base_url, path)
        try:
            with self._http.stream(method, url, **how) as response:
                if not response.is_success:
                    raise read_error(response)
                yield response
        except httpx.TransportError as error:
            raise Unreachable(
                f"relayd does not answer at {self._where}: {error}", "Start it with `relayd up`."
            ) from None


class TeamClient:
    """This client acts in one team, as one seat. A granted key needs to name no seat."""

    def __init__(self, client: Client, team: str, seat: str | None) -> None:
        self._client, self._seat = client, seat
        self._root = f"/teams/{path_segment(team)}"
        self.files = FileClient(client.stream, self._root)
        self.tasks = TaskClient(self._call, seat, self.files)
        self.schedules = ScheduleClient(self._call, seat)

    def _call(self, kind: type[T], method: str, path: str, /, **values: Any) -> T:
        return self._client.call(kind, method, self._root + path, **values)

    def _messages(self, method: str, path: str, /, **values: Any) -> Iterator[Message]:
        return self._client.items(list[Message], method, self._root + path, **values)

    def seats(self, *, all: bool = False) -> list[SeatStatus]:
        """`all` includes the long-unused seats."""
        return self._call(list[SeatStatus], "GET", "/seats", all=all or None)

    def broker(self) -> BrokerStatus:
        return self._call(BrokerStatus, "GET", "/broker")

    def set_broker(self, url: str, *, check: bool = True, **login: str) -> BrokerStatus:
        """`login` is any of user, password, token, creds, nkey, ca, cert and key, each as text."""
        return self._call(BrokerStatus, "PUT", "/broker", url=url, login=login, check=check)

    def remove_broker(self) -> None:
        self._call(type(None), "DELETE", "/broker")

    def agents(self, node: str) -> list[DefinitionSummary]:
        return self._call(list[DefinitionSummary], "GET", f"/nodes/{path_segment(node)}/agents")

    def seat_history(self, node: str, **more: Any) -> list[BindingSummary]:
        """`more` is any of seat, since and limit."""
        path = f"/nodes/{path_segment(node)}/history"
        return self._call(list[BindingSummary], "GET", path, **more)

    def worktrees(self, node: str) -> list[Worktree]:
        return self._call(list[Worktree], "GET", f"/nodes/{path_segment(node)}/worktrees")

    def prune_seats(self, **more: Any) -> Pruned:
        """`more` is any of older_than, force and dry_run."""
        return self._call(Pruned, "POST", "/seats/prune", **more)

    def add_seat(self, name: str, tags: Sequence[str] = ()) -> SeatStatus:
        return self._call(SeatStatus, "POST", "/seats", name=name, tags=tags)

    def remove_seat(self, name: str) -> None:
        self._call(type(None), "DELETE", f"/seats/{path_segment(name)}")

    def rename_seat(self, seat: str, name: str) -> SeatStatus:
        return self._call(SeatStatus, "POST", f"/seats/{path_segment(seat)}/rename", name=name)

    def retag(self, name: str, add: Sequence[str] = (), remove: Sequence[str] = ()) -> SeatStatus:
        path = f"/seats/{path_segment(name)}/tags"
        return self._call(SeatStatus, "PATCH", path, add=add, remove=remove)

    def send(
        self, to: str | list[str], body: str, *, attach: Sequence[Attachable] = (), **more: Any
    ) -> Accepted:
        """`more` is any other field of `Draft`, such as subject or reply_to."""
        more |= {"from": self._seat, "attach": self.files.upload_all(attach)}
        return self._call(Accepted, "POST", "/messages", to=to, body=body, **more)

    def reply(
        self, message_id: str, body: str, *, attach: Sequence[Attachable] = (), **more: Any
    ) -> Accepted:
        """`more` is any of all, subject, key, urgent and expect_reply."""
        more |= {"from": self._seat, "attach": self.files.upload_all(attach)}
        path = f"/messages/{path_segment(message_id)}/reply"
        return self._call(Accepted, "POST", path, body=body, **more)

    def send_batch(self, drafts: Sequence[Draft]) -> list[Accepted]:
        """A draft's `attach` holds paths."""
        drafts = [
            msgspec.structs.replace(each, attach=self.files.upload_all(each.attach))
            if isinstance(each, Draft) and each.attach
            else each
            for each in drafts
        ]
        batch = {"from": self._seat, "messages": drafts}
        return self._call(list[Accepted], "POST", "/batches", **batch)

    def retract(self, message_id: str) -> Retraction:
        path = f"/messages/{path_segment(message_id)}/retract"
        return self._call(Retraction, "POST", path, **{"from": self._seat})

    def erase(self, item_id: str) -> ErasureReport:
        """Erase one's own message, post, task note or handover. Repeat it to see who confirmed."""
        return self._call(ErasureReport, "POST", "/erasures", id=item_id, **{"from": self._seat})

    def history(self, limit: int | None = None, since: str | None = None) -> list[Message]:
        return list(self.iter_history(limit, since))

    def iter_history(self, limit: int | None = None, since: str | None = None) -> Iterator[Message]:
        """As `history`, with one message in memory at a time."""
        return self._messages("GET", "/messages", limit=limit, since=since)

    def message(self, message_id: str) -> Message:
        return self._call(Message, "GET", f"/messages/{path_segment(message_id)}")

    def thread(self, message_id: str) -> list[Message]:
        return list(self.iter_thread(message_id))

    def iter_thread(self, message_id: str) -> Iterator[Message]:
        return self._messages("GET", f"/messages/{path_segment(message_id)}/thread")

    def receipts(self, message_id: str) -> list[Delivery]:
        return self._call(list[Delivery], "GET", f"/messages/{path_segment(message_id)}/receipts")

    def rooms(self) -> list[ListedRoom]:
        return self._call(list[ListedRoom], "GET", "/rooms")

    def create_room(self, name: str) -> "RoomClient":
        made = self._call(ListedRoom, "POST", "/rooms", name=name)
        return RoomClient(self._client, made, self._seat)

    def unread(self, limit: int | None = None) -> list[Listed]:
        return self._call(list[Listed], "GET", "/inbox", seat=self._seat, limit=limit)

    def fetch(self, limit: int | None = None) -> list[Message]:
        """Unread mail, which this marks read."""
        return list(self._messages("POST", "/inbox/fetch", seat=self._seat, limit=limit))

    def read(self, *ids: str) -> list[Message]:
        return list(self._messages("POST", "/inbox/read", seat=self._seat, ids=ids))

    def ack(self, *ids: str) -> None:
        self._call(object, "POST", "/inbox/ack", seat=self._seat, ids=ids)

    def wait(self, timeout: float = 30) -> Counts:
        found = self._call(object, "GET", "/inbox/wait", seat=self._seat, timeout=timeout)
        if found is None:
            raise TimedOut(f"No mail arrived in {timeout:g} s.", "Wait again.")
        return msgspec.convert(found, Counts)

    def events(self, after: str | None = None) -> AbstractContextManager[Arrivals]:
        """Messages from the moment that the block is entered, each with an id for `after`."""
        return _follow(self._client, self._root, after)

    def peek(self, seat: str, *, waiting: Waiting = None, **more: Any) -> Result:
        """`more` is any of scrollback, colour and timeout."""
        return self._control("peek", seat, waiting, **more)

    def poke(self, seat: str, text: str, *, waiting: Waiting = None, **more: Any) -> Result:
        return self._control("poke", seat, waiting, text=text, **more)

    def press(self, seat: str, *keys: str, waiting: Waiting = None, **more: Any) -> Result:
        return self._control("keys", seat, waiting, keys=keys, **more)

    def spawn(self, agent: str, seat: str, *, waiting: Waiting = None, **more: Any) -> Result:
        """`more` is any of node, project, prompt, model, resume, task, worktree, base, room,
        idle_stop and timeout.
        """
        return self._control("spawn", seat, waiting, agent=agent, **more)

    def stop(self, seat: str, *, waiting: Waiting = None, **more: Any) -> Result:
        """`more` is any of force and timeout."""
        return self._control("stop", seat, waiting, **more)

    def _control(self, op: str, seat: str, waiting: Waiting, /, **values: Any) -> Result:
        path, body = f"{self._root}/seats/{path_segment(seat)}/{op}", values | {"from": self._seat}
        headers = {"accept": "application/json, text/event-stream"}
        try:
            with self._client.stream("POST", path, json=body, headers=headers) as response:
                if response.headers["content-type"] == "application/json":
                    return msgspec.json.decode(response.read(), type=Result)
                for event in read_events(response):
                    data = msgspec.json.decode(event["data"])
                    if event["event"] == "result":
                        return msgspec.convert(data, Result)
                    if event["event"] == "problem":
                        raise error_from_problem(data)
                    if waiting:
                        waiting(data["detail"])
        except Unreachable as error:
            if not isinstance(error.__context__, httpx.ReadError | httpx.RemoteProtocolError):
                raise
        raise TimedOut(
            "The daemon ended before it answered, so the outcome is unknown.",
            "Look at `relayd audit` on the target before you ask again.",
        )


class RoomClient:
    """This client acts in one room, as one seat. `history` and `events` need none."""

    def __init__(self, client: Client, room: ListedRoom, seat: str | None) -> None:
        self.id, self._client, self._seat = room.id, client, seat
        self._root = f"/teams/{path_segment(room.team)}/rooms/{room.id}"
        self.files = FileClient(client.stream, f"/teams/{path_segment(room.team)}")

    def _post(self, kind: type[T], end: str, /, **values: Any) -> T:
        return self._client.call(kind, "POST", f"{self._root}/{end}", **values)

    def join(self, wake: Wake | None = None) -> ListedRoom:
        return self._post(ListedRoom, "join", seat=self._seat, wake=wake)

    def leave(self) -> ListedRoom:
        return self._post(ListedRoom, "leave", seat=self._seat)

    def post(self, body: str, *, attach: Sequence[Attachable] = (), **more: Any) -> Accepted:
        """`more` is any of reply_to and key."""
        more |= {"from": self._seat, "attach": self.files.upload_all(attach)}
        return self._post(Accepted, "posts", body=body, **more)

    def read(self, limit: int | None = None) -> list[Message]:
        """The posts that this seat has not seen, which this marks."""
        path = f"{self._root}/read"
        return list(self._client.items(list[Message], "POST", path, seat=self._seat, limit=limit))

    def history(self, limit: int | None = None, before: str | None = None) -> list[Message]:
        return list(self.iter_history(limit, before))

    def iter_history(
        self, limit: int | None = None, before: str | None = None
    ) -> Iterator[Message]:
        path = f"{self._root}/posts"
        return self._client.items(list[Message], "GET", path, limit=limit, before=before)

    def events(self, after: str | None = None) -> AbstractContextManager[Arrivals]:
        return _follow(self._client, self._root, after)

    def pin(self, seat: str, *, pinned: bool = True) -> ListedRoom:
        return self._post(ListedRoom, "pin", seat=seat, pinned=pinned)

    def file(self, *, anew: bool = False) -> str:
        return self._post(dict[str, str], "file", anew=anew)["path"]


@contextmanager
def _follow(client: Client, root: str, after: str | None) -> Iterator[Arrivals]:
    headers = {} if after is None else {"last-event-id": after}
    with client.stream("GET", f"{root}/events", headers=headers) as response:
        yield read_messages(response)
