"""Choosing a binding's route from what can be verified now."""

from collections.abc import Mapping

import msgspec

from relayd.home import Home
from relayd.seats.bindings import Binding
from relayd.wake.health import MAX_TEXT, Health
from relayd.wake.route import Presence, Probe, Route
from relayd.wake.routes.claude import ClaudeInbox
from relayd.wake.routes.codex import CodexAppServer, CodexQueue
from relayd.wake.routes.opencode import OpenCodePlugin
from relayd.wake.routes.pane import PaneRoute
from relayd.wake.routes.rewake import ClaudeRewake
from relayd.wake.routes.worker import Worker
from relayd.wake.settings import settings
from relayd_auth.errors import RelaydError

# In order of preference. Typing is dangerous, so it comes after every channel of the harness's own.
ROUTES: tuple[Route, ...] = (
    Worker(),
    ClaudeInbox(),
    ClaudeRewake(),
    CodexAppServer(),
    CodexQueue(),
    OpenCodePlugin(),
    PaneRoute(),
)
_RESTART = "Restart that agent, or free the seat with `relayd seat release`."


class Examined(msgspec.Struct, frozen=True):
    health: Health
    route: Route | None = None  # one that can start a turn
    ready: bool = False  # and may do so now
    may_pass: bool = False  # it is broken in a way that often ends by itself in seconds


def examine(
    home: Home, binding: Binding, said: Presence | None = None, failed: Mapping[str, str] = {}
) -> Examined | None:
    """None if the agent is gone. `said` is its hooks' last word; `failed` routes are skipped."""

    def health(reason: str, fix: str | None = None, **known: object) -> Health:
        state = "broken" if fix else "here"
        facts = {"generation": binding.generation, "harness": binding.harness, "presence": said}
        facts |= {"state": state, "reason": reason[:MAX_TEXT], "fix": fix and fix[:MAX_TEXT]}
        return msgspec.convert(facts | {k: v for k, v in known.items() if v}, Health)

    fate = binding.process.fate()
    if fate == "dead":
        return None
    if fate == "unknown":
        reason = f"unverified: process {binding.process.pid} cannot be seen from here; mail waits"
        return Examined(health(reason, _RESTART))
    allowed, passed_over = settings(home), []
    for route in ROUTES:
        if (route.kind == "native" and not allowed.native) or (
            route.kind == "pane" and not allowed.pane
        ):
            continue
        if (probe := _probe(route, home, binding, failed)) is None:
            continue
        if probe.mismatch:
            return Examined(
                health(f"mismatch: {probe.evidence}; mail waits", probe.fix or _RESTART)
            )
        said = probe.presence or said
        if not probe.usable:
            passed_over.append(probe)
        else:
            found = health(probe.evidence, probe.fix, route=route.name, harness=probe.harness)
            ready = not probe.hold and said in (None, "idle")
            return Examined(found) if route.kind == "passive" else Examined(found, route, ready)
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
    return Examined(
        health(
            f"cannot be reached while idle: {why}; {later}",
            fix,
            route="hooks" if binding.hooks else "none",
        ),
        may_pass=bool(faults) and all(probe.may_pass for probe in faults),
    )


def _probe(route: Route, home: Home, binding: Binding, failed: Mapping[str, str]) -> Probe | None:
    try:
        probe = route.probe(home, binding)
    except (RelaydError, OSError) as error:
        fix = error.next_step if isinstance(error, RelaydError) else ""
        return Probe(usable=False, evidence=str(error), fix=fix or "Run `relayd doctor`.")
    if probe and probe.usable and not probe.fix and route.name in failed:
        fix = "Look at the agent's screen. The route is tried again in a few minutes."
        return msgspec.structs.replace(probe, usable=False, evidence=failed[route.name], fix=fix)
    return probe
