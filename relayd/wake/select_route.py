"""This module chooses a binding's route from what can be verified now."""

from collections.abc import Mapping

import msgspec

from relayd.common.home import Home
from relayd.seats.bindings import Binding, is_gone
from relayd.seats.health import MAX_TEXT, Presence, SeatHealth
from relayd.wake.adapter import adapter_of
from relayd.wake.route import DeliveryResult, RouteProbe, WakeRoute
from relayd.wake.routes.pane import PaneRoute
from relayd.wake.routes.worker import WorkerRoute
from relayd.wake.settings import settings
from relayd_auth.errors import RelaydError

_RESTART = "Restart that agent, or free the seat with `relayd seat release`."


class RouteSelection(msgspec.Struct, frozen=True):
    health: SeatHealth
    route: WakeRoute | None = None  # one that can start a turn
    ready: bool = False  # and may do so now
    may_pass: bool = False  # it is broken in a way that often ends by itself in seconds
    brief: bool = False  # the route takes only a short text


def routes_for(binding: Binding) -> tuple[WakeRoute, ...]:
    """Return them best first. Typing is dangerous, so it comes after the harness's own channels."""
    return (WorkerRoute(), *adapter_of(binding.harness).routes, PaneRoute())


def select_route(
    home: Home, binding: Binding, said: Presence | None = None, failed: Mapping[str, str] = {}
) -> RouteSelection | None:
    """None if the agent is gone. `said` is its hooks' last report; `failed` routes are skipped."""

    def health(reason: str, fix: str | None = None, **known: object) -> SeatHealth:
        state = "broken" if fix else "here"
        facts = {"generation": binding.generation, "harness": binding.harness, "presence": said}
        facts |= {"state": state, "reason": reason[:MAX_TEXT], "fix": fix and fix[:MAX_TEXT]}
        return msgspec.convert(facts | {k: v for k, v in known.items() if v}, SeatHealth)

    liveness = binding.process.liveness()
    if liveness != "alive" and is_gone(home, binding.process):
        return None
    if liveness == "unknown":
        reason = f"unverified: process {binding.process.pid} cannot be seen from here; mail waits"
        return RouteSelection(health(reason, _RESTART))
    allowed, passed_over = settings(home), []
    for route in routes_for(binding):
        if (route.kind == "native" and not allowed.native) or (
            route.kind == "pane" and not allowed.pane
        ):
            continue
        if (probe := _probe(route, home, binding, failed)) is None:
            continue
        if probe.mismatch:
            return RouteSelection(
                health(f"mismatch: {probe.evidence}; mail waits", probe.fix or _RESTART)
            )
        said = probe.presence or said
        if not probe.usable:
            passed_over.append(probe)
        else:
            found = health(probe.evidence, probe.fix, route=route.name, harness=probe.harness)
            ready = not probe.hold and said in (None, "idle")
            return (
                RouteSelection(found)
                if route.kind == "passive"
                else RouteSelection(found, route, ready, brief=probe.brief)
            )
    faults = [probe for probe in passed_over if probe.fix]
    why = (
        "; ".join(probe.evidence for probe in faults or passed_over) or "it has no channel or pane"
    )
    later = (
        "its hooks tell it at its next turn"
        if binding.hooks
        else "mail waits until the agent checks its inbox"
    )
    fix = faults[0].fix if faults else None
    return RouteSelection(
        health(
            f"cannot be reached while idle: {why}; {later}",
            fix,
            route="hooks" if binding.hooks else "none",
        ),
        may_pass=bool(faults) and all(probe.may_pass for probe in faults),
    )


def _probe(
    route: WakeRoute, home: Home, binding: Binding, failed: Mapping[str, str]
) -> RouteProbe | None:
    try:
        probe = route.probe(home, binding)
    except (RelaydError, OSError) as error:
        fix = error.next_step if isinstance(error, RelaydError) else ""
        return RouteProbe(usable=False, evidence=str(error), fix=fix or "Run `relayd doctor`.")
    except Exception as error:  # a plugin's fault must not keep the next route from being tried
        evidence = f"the route {route.name} is broken: {error!r}"
        return RouteProbe(usable=False, evidence=evidence, fix="Upgrade what provides that route.")
    if probe and probe.usable and not probe.fix and route.name in failed:
        fix = "Look at the agent's screen. The route is tried again in a few minutes."
        return msgspec.structs.replace(probe, usable=False, evidence=failed[route.name], fix=fix)
    return probe


def deliver_through(route: WakeRoute, home: Home, binding: Binding, text: str) -> DeliveryResult:
    """A plugin's fault is its route's, so the next route is tried."""
    try:
        return route.deliver(home, binding, text)
    except Exception as error:
        if not type(route).__module__.startswith("relayd."):
            return DeliveryResult("failed", f"the route {route.name} is broken: {error!r}")
        raise
