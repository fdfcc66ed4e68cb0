"""Putting text into an agent's input, through the gate that notices pass."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from relayd.control.actions import Keys, Result
from relayd.control.judging import Check
from relayd.daemon.runtime import Runtime
from relayd.home import Home
from relayd.seats.bindings import Binding
from relayd.text import inert
from relayd.wake import terminals
from relayd.wake.notices import OPENING
from relayd.wake.route import Route
from relayd.wake.waker import Waker
from relayd_auth.errors import Refused, RelaydError, TimedOut

KEPT_S = 600.0  # how long a text waits for a busy agent
MAX_WAITING = 10
_EVIDENCE_S = 15.0
_AGAIN_S = 0.25


class Guard(NamedTuple):
    check: Check
    finish: Callable[[Result | RelaydError], Awaitable[None]]  # records a later outcome


class Stamped(NamedTuple):
    text: str
    mark: str


def stamp(sender: str, request: str, text: str) -> Stamped:
    """Only the daemon writes at the start of a line, and only it can write the bracket."""
    lines = (inert(line) for line in text.strip().splitlines())
    quoted = re.sub(r"\[(?=\W*relayd)", "(", "\n> ".join(lines), flags=re.IGNORECASE)
    mark = f"{OPENING}poke {request}]"
    return Stamped(f"{sender} {mark} > {quoted}", mark)


class Poking:
    """Texts reach each agent in the order in which they came."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lines: dict[int, list[asyncio.Future[None]]] = {}  # by generation

    async def poke(self, binding: Binding, stamped: Stamped, guard: Guard) -> Result:
        runtime, line = self._runtime, self._lines.setdefault(binding.generation, [])
        if len(line) >= MAX_WAITING:
            raise Refused(
                f"{MAX_WAITING} texts are waiting for {binding.seat} already.", "Send it mail."
            )
        ahead, place = list(line), asyncio.get_running_loop().create_future()
        line.append(place)
        place.add_done_callback(line.remove)
        try:
            if ahead:
                result, route = Result(outcome="waiting", reason="an earlier text is ahead"), None
            else:
                result, route = await _first_try(runtime, binding, stamped)
        except BaseException:
            place.cancel()
            raise
        if route:
            place.cancel()
        if result.outcome == "waiting":
            later = _keep_trying(runtime, binding, stamped, guard, route, ahead)
            runtime.tasks.start(later).add_done_callback(lambda _: place.cancel())
        return result


async def _first_try(
    runtime: Runtime, binding: Binding, stamped: Stamped
) -> tuple[Result, Route | None]:
    result, route = await _try(runtime, binding, stamped)
    for _ in range(12):  # evidence from a channel takes a moment
        if route is None or result.outcome == "taken":
            break
        await asyncio.sleep(_AGAIN_S)
        result = await _evidence(runtime, binding, route, stamped) or result
    return result, route


async def _try(runtime: Runtime, binding: Binding, stamped: Stamped) -> tuple[Result, Route | None]:
    """Also the route, once the text has been given to it; it is never given twice."""
    minder = runtime.part(Waker).minder(binding)
    found = await minder.examine()
    if found is None or found.route is None:
        why, fix = (found.health.reason, found.health.fix) if found else ("it has exited", None)
        raise Refused(
            f"Nothing was typed for {binding.seat}: {why}.", fix or "Send it mail instead."
        )
    why = found.health.reason + (
        f"; it is {found.health.presence}" if found.health.presence not in (None, "idle") else ""
    )
    if found.ready:
        handed = await asyncio.to_thread(found.route.deliver, runtime.home, binding, stamped.text)
        if handed.outcome == "failed":
            raise Refused(
                f"{binding.seat} did not get the text: {handed.reason}.", "See `relayd status`."
            )
        if handed.outcome == "taken":
            return _taken(found.route), found.route
        if handed.outcome == "sent":
            why = (
                handed.reason
                or f"it was sent through {found.route.name}, and is not yet seen to be taken"
            )
            return Result(outcome="waiting", reason=why), found.route
        why = handed.reason
    reason = f"{why}; the text is kept for up to {KEPT_S / 60:g} minutes, until the agent is idle"
    return Result(outcome="waiting", reason=reason), None


def _taken(route: Route) -> Result:
    return Result(outcome="taken", reason=f"the agent took it, through {route.name}")


async def _evidence(
    runtime: Runtime, binding: Binding, route: Route, stamped: Stamped
) -> Result | None:
    took = await asyncio.to_thread(route.took, runtime.home, binding, stamped.mark)
    return _taken(route) if took else None


async def _keep_trying(
    runtime: Runtime,
    binding: Binding,
    stamped: Stamped,
    guard: Guard,
    route: Route | None,
    ahead: list[asyncio.Future[None]],
) -> None:
    give_up, result = time.monotonic() + KEPT_S, None
    if ahead:
        await asyncio.wait(ahead)
    try:
        while route is None:
            await asyncio.sleep(2 * _AGAIN_S)
            if time.monotonic() > give_up:
                raise TimedOut("The agent was never idle, so the text was dropped.")
            await runtime.store.read(guard.check)
            result, route = await _try(runtime, binding, stamped)
        give_up = time.monotonic() + _EVIDENCE_S
        while not (result and result.outcome == "taken") and time.monotonic() < give_up:
            await asyncio.sleep(_AGAIN_S)
            result = await _evidence(runtime, binding, route, stamped)
        await guard.finish(
            result or Result(outcome="unconfirmed", reason="it was not seen to be taken")
        )
    except RelaydError as error:
        await guard.finish(error)


def press(home: Home, binding: Binding, asked: Keys) -> Result:
    terminals.press(home, binding, *asked.keys)
    return Result(outcome="pressed", reason="the keys were sent to its pane")
