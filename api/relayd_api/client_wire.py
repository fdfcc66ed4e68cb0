"""This module builds the Python client's paths, and reads its streams and errors."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from relayd.mail.messages import Message
from relayd_auth.errors import RelaydError, error_for_status

T = TypeVar("T")


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class _CookielessClient(httpx.Client):
    cookies: Any = _NoCookies()


def open_http(**options: Any) -> httpx.Client:
    """The API needs no cookies and none of httpx's own headers, which slow every call."""
    client = _CookielessClient(**options)
    client.headers.clear()
    return client


@lru_cache(maxsize=64)
def parse_url(base: httpx.URL, path: str) -> httpx.URL:
    return httpx.URL(f"{base}{path.lstrip('/')}")


def path_segment(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")  # httpx would resolve a bare `..`


def request_arguments(method: str, values: dict[str, Any]) -> dict[str, Any]:
    """The arguments that make httpx send these values: as a GET's query, or else as JSON."""
    given = {name: value for name, value in values.items() if value is not None}
    return {"params": given} if method == "GET" else {"json": msgspec.to_builtins(given)}


def read_items(response: httpx.Response, kind: type[list[T]]) -> Iterator[T]:
    """A JSON list, a line at a time. A line holds one item, or from an older daemon all of them."""
    pending = bytearray()
    for chunk in response.iter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield from msgspec.json.decode(b"[" + (pending + end)[1:] + b"]", type=kind)
            pending.clear()
        pending += rest
    if pending != b"]":
        yield from msgspec.json.decode(pending, type=kind)


def read_events(response: httpx.Response) -> Iterator[dict[str, str]]:
    fields: dict[str, str] = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line and "event" in fields:
            yield fields
            fields = {}


def read_messages(response: httpx.Response) -> Iterator[tuple[str, Message]]:
    for event in read_events(response):
        if event["event"] == "message":
            yield event["id"], msgspec.json.decode(event["data"], type=Message)


def read_error(response: httpx.Response) -> RelaydError:
    if response.headers.get("content-type") != "application/problem+json":
        return RelaydError(f"{response.url} answered {response.status_code}.", "Check the URL.")
    return error_from_problem(msgspec.json.decode(response.read()))


def error_from_problem(problem: dict[str, Any]) -> RelaydError:
    return error_for_status(problem["status"])(problem["detail"], problem["next_step"])
