"""What the Python client puts in a path, and how it reads streams and errors."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from relayd.mail.messages import Message
from relayd_auth.errors import RelaydError, error_for_status


def segment(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")  # httpx would resolve a bare `..`


def events_in(response: httpx.Response) -> Iterator[dict[str, str]]:
    fields: dict[str, str] = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line and "event" in fields:
            yield fields
            fields = {}


def messages_in(response: httpx.Response) -> Iterator[tuple[str, Message]]:
    for event in events_in(response):
        if event["event"] == "message":
            yield event["id"], msgspec.json.decode(event["data"], type=Message)


def error_in(response: httpx.Response) -> RelaydError:
    if response.headers.get("content-type") != "application/problem+json":
        return RelaydError(f"{response.url} answered {response.status_code}.", "Check the URL.")
    return error_from(msgspec.json.decode(response.read()))


def error_from(problem: dict[str, Any]) -> RelaydError:
    return error_for_status(problem["status"])(problem["detail"], problem["next_step"])
