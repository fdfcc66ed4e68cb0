"""This module puts text into an agent's input, through the gate that notices pass."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from relayd import terminals
from relayd.common.home import Home
from relayd.common.text import escape_controls
from relayd.control.actions import Keys, Result
from relayd.control.authorize import Reauthorize
from relayd.daemon.runtime import Runtime
from relayd.seats.bindings import Binding
from relayd.system.clock import seconds_since_boot
from relayd.wake.notice_text import NOTICE_PREFIX
from relayd.wake.route import WakeRoute
from relayd.wake.waker import Waker
from relayd_auth.errors import Refused, RelaydError, TimedOut

MAX_QUEUED_S = 600.0  # how long a text waits for a busy agent
MAX_WAITING = 10
_CONFIRM_S = 15.0
_RETRY_S = 0.25


class PokeCallbacks(NamedTuple):
    check: Reauthorize
    finish: Callable[[Result | RelaydError], Awaitable[None]]  # records a later outcome


class StampedText(NamedTuple):
    text: str
    mark: str


def stamp(sender: str, request: str, text: str) -> StampedText:
    """Only the daemon writes at the start of a line, and only it can write the bracket."""
    lines = (escape_controls(line) for line in text.strip().splitlines())
    quoted = re.sub(r"\[(?=\W*relayd)", "(", "\n> ".join(lines), flags=re.IGNORECASE)
    mark = f"{NOTICE_PREFIX}poke {request}]"
    return StampedText(f"{sender} {mark} > {quoted}", mark)


class PokeQueue:
    """Texts reach each agent in the order in which they came."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[asyncio.Future[None], int] = {}  # each text, and its binding

    async def poke(
        self, binding: Binding, stamped: StampedText, callbacks: PokeCallbacks
    ) -> Result:
        runtime = self._runtime
        ahead = [text for text, held in self._waiting.items() if held == binding.generation]
        if len(ahead) >= MAX_WAITING:
            raise Refused(
                f"{MAX_WAITING} texts are waiting for {binding.seat} already.", "Send it mail."
            )
        place = asyncio.get_running_loop().create_future()
        self._waiting[place] = binding.generation
        place.add_done_callback(self._waiting.pop)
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
            later = _keep_trying(runtime, binding, stamped, callbacks, route, ahead)
            runtime.tasks.start(later).add_done_callback(lambda _: place.cancel())
        return result


async def _first_try(
    runtime: Runtime, binding: Binding, stamped: StampedText
) -> tuple[Result, WakeRoute | None]:
    result, route = await _try_deliver(runtime, binding, stamped)
    for _ in range(12):  # evidence from a channel takes a moment
        if route is None or result.outcome == "taken":
            break
        await asyncio.sleep(_RETRY_S)
        result = await _check_taken(runtime, binding, route, stamped) or result
    return result, route


async def _try_deliver(
    runtime: Runtime, binding: Binding, stamped: StampedText
) -> tuple[Result, WakeRoute | None]:
    """Also the route, once the text has been given to it; it is never given twice."""
    monitor = runtime.part(Waker).monitor(binding)
    found = await monitor.select_route()
    if found is None or found.route is None:
        why, fix = (found.health.reason, found.health.fix) if found else ("it has exited", None)
        raise Refused(
            f"Nothing was typed for {binding.seat}: {why}.", fix or "Send it mail instead."
        )
    why = found.health.reason + (
        f"; it is {found.health.presence}" if found.health.presence not in (None, "idle") else ""
    )
    if found.ready:
        delivery = await asyncio.to_thread(found.route.deliver, runtime.home, binding, stamped.text)
        if delivery.outcome == "failed":
            raise Refused(
                f"{binding.seat} did not get the text: {delivery.reason}.", "See `relayd status`."
            )
        if delivery.outcome == "taken":
            return _taken(found.route), found.route
        if delivery.outcome == "sent":
            why = (
                delivery.reason
                or f"it was sent through {found.route.name}, and is not yet seen to be taken"
            )
            return Result(outcome="waiting", reason=why), found.route
        why = delivery.reason
    reason = (
        f"{why}; the text is kept for up to {MAX_QUEUED_S / 60:g} minutes, until the agent is idle"
    )
    return Result(outcome="waiting", reason=reason), None


def _taken(route: WakeRoute) -> Result:
    return Result(outcome="taken", reason=f"the agent took it, through {route.name}")


async def _check_taken(
    runtime: Runtime, binding: Binding, route: WakeRoute, stamped: StampedText
) -> Result | None:
    took = await asyncio.to_thread(route.was_taken, runtime.home, binding, stamped.mark)
    return _taken(route) if took else None


async def _keep_trying(
    runtime: Runtime,
    binding: Binding,
    stamped: StampedText,
    callbacks: PokeCallbacks,
    route: WakeRoute | None,
    ahead: list[asyncio.Future[None]],
) -> None:
    deadline, result = seconds_since_boot() + MAX_QUEUED_S, None
    if ahead:
        await asyncio.wait(ahead)
    try:
        while route is None:
            await asyncio.sleep(2 * _RETRY_S)
            if seconds_since_boot() > deadline:
                raise TimedOut("The agent was never idle, so the text was dropped.")
            await runtime.store.read(callbacks.check)
            result, route = await _try_deliver(runtime, binding, stamped)
        deadline = time.monotonic() + _CONFIRM_S
        while not (result and result.outcome == "taken") and time.monotonic() < deadline:
            await asyncio.sleep(_RETRY_S)
            result = await _check_taken(runtime, binding, route, stamped)
        await callbacks.finish(
            result or Result(outcome="unconfirmed", reason="it was not seen to be taken")
        )
    except RelaydError as error:
        await callbacks.finish(error)


def press(home: Home, binding: Binding, asked: Keys) -> Result:
    terminals.press(home, binding, *asked.keys)
    return Result(outcome="pressed", reason="the keys were sent to its pane")
