"""This module tells relayd's plugin in OpenCode which session a text is for."""

import time
from contextlib import suppress

from relayd import terminals
from relayd.common.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.recognition import flag_value
from relayd.system.process_tree import process_chain
from relayd.wake import gate
from relayd.wake.route import RouteProbe
from relayd.wake.routes.plugin import PluginRoute

_STARTING_S = 60


class OpenCodePlugin(PluginRoute):
    name = "opencode-plugin"
    folder = "opencode"

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        if _is_starting(home, binding):
            return RouteProbe(usable=True, hold=True, evidence="its screen is not ready")
        return super().probe(home, binding)

    def delivery_details(self, binding: Binding) -> dict[str, object]:
        # Only the screen's own prompts get these flags, and not even those with --session.
        flags = {"model": _flag(binding, "--model", "-m"), "agent": _flag(binding, "--agent")}
        return {"session": binding.conversation, "latest": _continues(binding), **flags}


def _is_starting(home: Home, binding: Binding) -> bool:
    """The plugin answers before the screen can show a session, or has opened one for --prompt."""
    if binding.conversation or time.time() - binding.bound_ms / 1000 > _STARTING_S:
        return False
    if _flag(binding, "--prompt"):
        return True
    with suppress(terminals.PaneError):
        screen = terminals.capture(home, binding)
        return gate.read(screen, binding.harness, gate.screen_rules(home)).state == "unrecognised"
    return False


def _flag(binding: Binding, *names: str) -> str | None:
    argv = [word for each in process_chain(binding.agent.pid)[:1] for word in each.argv]
    return flag_value(argv, *names)


def _continues(binding: Binding) -> bool:
    """Whether it opened the latest session, of which a plugin hears nothing until a prompt."""
    argv = {word for each in process_chain(binding.agent.pid)[:1] for word in each.argv}
    return bool(argv & {"-c", "--continue"}) and "--fork" not in argv
