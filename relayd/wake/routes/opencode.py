"""relayd's own plugin inside OpenCode, which answers one JSON line on a socket named by its pid."""

import json

import msgspec

from relayd.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.processes import lineage
from relayd.wake import transcripts
from relayd.wake.route import Handed, Presence, Probe, Route
from relayd_sync.sockets import connect_unix


class _Answer(msgspec.Struct):
    presence: Presence | None = None
    error: str | None = None
    late: bool = False


class OpenCodePlugin(Route):
    name = "opencode-plugin"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> Probe | None:
        if binding.harness != "opencode":
            return None
        answer = _ask(home, binding, op="probe")
        if answer.late:  # as while it starts
            return Probe(usable=True, hold=True, evidence="it is too busy to answer")
        if answer.error:
            return Probe(usable=False, evidence=answer.error)
        return Probe(usable=True, presence=answer.presence, evidence="relayd's plugin answers")

    def deliver(self, home: Home, binding: Binding, text: str) -> Handed:
        where = {"session": binding.conversation, "latest": _continues(binding)}
        answer = _ask(home, binding, op="deliver", text=text, **where)
        return Handed("failed", answer.error) if answer.error else Handed("sent")

    def took(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.took(binding, mark)


def _continues(binding: Binding) -> bool:
    """Whether it opened the latest session, of which a plugin hears nothing until a prompt."""
    argv = {word for each in lineage(binding.agent.pid)[:1] for word in each.argv}
    return bool(argv & {"-c", "--continue"}) and "--fork" not in argv


def _ask(home: Home, binding: Binding, **request: object) -> _Answer:
    path = home / f"opencode/{binding.agent.pid}"
    try:
        with connect_unix(path) as plugin, plugin.makefile("rb") as answers:
            plugin.settimeout(20 if request["op"] == "deliver" else 3)
            plugin.sendall(f"{json.dumps(request)}\n".encode())
            return msgspec.json.decode(answers.readline(), type=_Answer)
    except TimeoutError:
        return _Answer(late=True)  # a text may still arrive, so it must not be sent another way
    except (OSError, msgspec.DecodeError):
        return _Answer(error="relayd's plugin does not answer")
