"""The Python client. It imports no server and no SSH library."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Self, TypeVar

import httpx
import msgspec

from relayd.control.actions import Result
from relayd.control.approvals import Approval
from relayd.control.audit import Numbered
from relayd.home import Home
from relayd.mail.inbox import Counts, Listed
from relayd.mail.messages import Message
from relayd.mail.receipts import Delivery
from relayd.mail.sending import Accepted, Draft
from relayd.mail.stale import Retraction
from relayd.rooms.directory import ListedRoom
from relayd.rooms.events import Wake
from relayd.search.finding import Hit
from relayd.status.model import SeatStatus, Status, Synced, TeamStatus
from relayd.tasks.model import Handover
from relayd_api.client_wire import error_from, error_in, events_in, messages_in, segment
from relayd_api.task_client import TaskClient
from relayd_auth.errors import BadInput, TimedOut, Unreachable
from relayd_auth.keys import SigningKey
from relayd_sync.sockets import short_path

__all__ = ["Client", "Draft", "Handover", "Home", "RoomClient", "SigningKey", "TeamClient"]

T = TypeVar("T")
Arrivals = Iterator[tuple[str, Message]]
Waiting = Callable[[str], None] | None  # gets a sentence if a person must approve


class Client:
    """`Client()` for the default home's socket, or `Client(url=..., key=...)` over TCP."""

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
            httpx.Client(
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

    def sync(self, timeout: float = 30) -> Synced:
        return self.call(Synced, "POST", "/sync", timeout=timeout)

    def teams(self) -> list[TeamStatus]:
        return self.call(list[TeamStatus], "GET", "/teams")

    def create_team(self, name: str) -> TeamStatus:
        return self.call(TeamStatus, "POST", "/teams", name=name)

    def audit(self, sender: str | None = None, **wanted: Any) -> list[Numbered]:
        """`wanted` is any of op, team, target, decision, since_s, before, entries and limit."""
        return self.call(list[Numbered], "GET", "/audit", **wanted | {"from": sender})

    def approvals(self) -> list[Approval]:
        return self.call(list[Approval], "GET", "/approvals")

    def search(self, query: str, team: str | None = None, limit: int | None = None) -> list[Hit]:
        return self.call(list[Hit], "GET", "/search", q=query, team=team, limit=limit)

    def team(self, name: str, seat: str | None = None) -> "TeamClient":
        return TeamClient(self, name, seat)

    def room(self, room: str, seat: str | None = None) -> "RoomClient":
        """By its id alone, or by a name that only one room has."""
        found = self.call(ListedRoom, "GET", f"/rooms/{segment(room)}")
        return RoomClient(self, found, seat)

    def call(self, kind: type[T], method: str, path: str, /, **values: Any) -> T:
        """Any route under /v1. The values are a GET's query, and otherwise the JSON body."""
        given = {name: value for name, value in values.items() if value is not None}
        how = {"params": given} if method == "GET" else {"json": msgspec.to_builtins(given)}
        with self.stream(method, path, **how) as response:
            return msgspec.json.decode(response.read() or b"null", type=kind)

    @contextmanager
    def stream(self, method: str, path: str, **how: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **how) as response:
                if not response.is_success:
                    raise error_in(response)
                yield response
        except httpx.TransportError as error:
            raise Unreachable(
                f"relayd does not answer at {self._where}: {error}", "Start it with `relayd up`."
            ) from None


class TeamClient:
    """One team, as one seat. A granted key needs to name no seat."""

    def __init__(self, client: Client, team: str, seat: str | None) -> None:
        self._client, self._seat = client, seat
        self._root = f"/teams/{segment(team)}"
        self.tasks = TaskClient(self._call, seat)

    def _call(self, kind: type[T], method: str, path: str, /, **values: Any) -> T:
        return self._client.call(kind, method, self._root + path, **values)

    def seats(self) -> list[SeatStatus]:
        return self._call(list[SeatStatus], "GET", "/seats")

    def add_seat(self, name: str, tags: Sequence[str] = ()) -> SeatStatus:
        return self._call(SeatStatus, "POST", "/seats", name=name, tags=tags)

    def remove_seat(self, name: str) -> None:
        self._call(type(None), "DELETE", f"/seats/{segment(name)}")

    def retag(self, name: str, add: Sequence[str] = (), remove: Sequence[str] = ()) -> SeatStatus:
        path = f"/seats/{segment(name)}/tags"
        return self._call(SeatStatus, "PATCH", path, add=add, remove=remove)

    def send(self, to: str | list[str], body: str, **more: str | None) -> Accepted:
        """`more` is any of subject, summary, reply_to, key, replaces and expires."""
        more["from"] = self._seat
        return self._call(Accepted, "POST", "/messages", to=to, body=body, **more)

    def send_batch(self, drafts: Sequence[Draft]) -> list[Accepted]:
        batch = {"from": self._seat, "messages": drafts}
        return self._call(list[Accepted], "POST", "/batches", **batch)

    def retract(self, message_id: str) -> Retraction:
        path = f"/messages/{segment(message_id)}/retract"
        return self._call(Retraction, "POST", path, **{"from": self._seat})

    def history(self, limit: int | None = None) -> list[Message]:
        return self._call(list[Message], "GET", "/messages", limit=limit)

    def message(self, message_id: str) -> Message:
        return self._call(Message, "GET", f"/messages/{segment(message_id)}")

    def thread(self, message_id: str) -> list[Message]:
        return self._call(list[Message], "GET", f"/messages/{segment(message_id)}/thread")

    def receipts(self, message_id: str) -> list[Delivery]:
        return self._call(list[Delivery], "GET", f"/messages/{segment(message_id)}/receipts")

    def rooms(self) -> list[ListedRoom]:
        return self._call(list[ListedRoom], "GET", "/rooms")

    def create_room(self, name: str) -> "RoomClient":
        made = self._call(ListedRoom, "POST", "/rooms", name=name)
        return RoomClient(self._client, made, self._seat)

    def unread(self, limit: int | None = None) -> list[Listed]:
        return self._call(list[Listed], "GET", "/inbox", seat=self._seat, limit=limit)

    def fetch(self, limit: int | None = None) -> list[Message]:
        """Unread mail, which this marks read."""
        return self._call(list[Message], "POST", "/inbox/fetch", seat=self._seat, limit=limit)

    def read(self, *ids: str) -> list[Message]:
        return self._call(list[Message], "POST", "/inbox/read", seat=self._seat, ids=ids)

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
        """`more` is any of node, project, room, idle_stop, task, worktree and timeout."""
        return self._control("spawn", seat, waiting, agent=agent, **more)

    def stop(self, seat: str, *, waiting: Waiting = None, **more: Any) -> Result:
        """`more` is any of force and timeout."""
        return self._control("stop", seat, waiting, **more)

    def _control(self, op: str, seat: str, waiting: Waiting, /, **values: Any) -> Result:
        path, body = f"{self._root}/seats/{segment(seat)}/{op}", values | {"from": self._seat}
        headers = {"accept": "application/json, text/event-stream"}
        try:
            with self._client.stream("POST", path, json=body, headers=headers) as response:
                if response.headers["content-type"] == "application/json":
                    return msgspec.json.decode(response.read(), type=Result)
                for event in events_in(response):
                    data = msgspec.json.decode(event["data"])
                    if event["event"] == "result":
                        return msgspec.convert(data, Result)
                    if event["event"] == "problem":
                        raise error_from(data)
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
    """One room, as one seat. `history` and `events` need none."""

    def __init__(self, client: Client, room: ListedRoom, seat: str | None) -> None:
        self.id, self._client, self._seat = room.id, client, seat
        self._root = f"/teams/{segment(room.team)}/rooms/{room.id}"

    def _post(self, kind: type[T], end: str, /, **values: Any) -> T:
        return self._client.call(kind, "POST", f"{self._root}/{end}", **values)

    def join(self, wake: Wake | None = None) -> ListedRoom:
        return self._post(ListedRoom, "join", seat=self._seat, wake=wake)

    def leave(self) -> ListedRoom:
        return self._post(ListedRoom, "leave", seat=self._seat)

    def post(self, body: str, **more: str | None) -> Accepted:
        """`more` is any of reply_to and key."""
        return self._post(Accepted, "posts", body=body, **more | {"from": self._seat})

    def read(self, limit: int | None = None) -> list[Message]:
        """The posts that this seat has not seen, which this marks."""
        return self._post(list[Message], "read", seat=self._seat, limit=limit)

    def history(self, limit: int | None = None, before: str | None = None) -> list[Message]:
        path = f"{self._root}/posts"
        return self._client.call(list[Message], "GET", path, limit=limit, before=before)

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
        yield messages_in(response)
