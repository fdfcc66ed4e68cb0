"""A machine as the control tests use it: its tmux, its agents, its rules and its audit log."""

import itertools
import os
from contextlib import suppress

from relayd.access import policy
from relayd.control import audit
from relayd.seats.occupancy import agent_by_pid, claim
from relayd.teams.directory import find_team
from tests.support.processes import eventually
from tests.support.tmux import Tmux

_numbers = itertools.count()


def new_name():
    return f"seat{next(_numbers)}"


class Site:
    """What only sets a scene or looks at it runs in this process, which is quicker."""

    def __init__(self, machine):
        self.machine, self.name, self.tmux = machine, machine.name, Tmux(machine)
        self.run, self.json, self.start = machine.run, machine.json, machine.start

    def bind(self, seat, pid, **more):
        with self.machine.open() as node:
            return claim(
                find_team(node, "shop"), seat, agent_by_pid(node, pid), takeover=True, **more
            )

    def agent(self, seat=None, **switches):
        agent = self.tmux.agent(**switches)
        agent.seat = self.bind(seat or new_name(), agent.pid).seat
        return agent

    def program(self, script, shows):
        """A shell script in a pane and a seat. Return the seat and the pid."""
        pane = self.tmux.open("sh", "-c", script)
        self.tmux.wait_for(pane, shows)
        pid = int(self.tmux.show(pane, "pane_pid"))
        return self.bind(new_name(), pid).seat, pid

    def rule(self, effect, op, sender="*", target="*", lasts_s=None):
        with self.machine.open() as node:
            pattern = policy.parse_pattern(node, op, "shop", sender, target)
            return policy.add_rule(node, effect, pattern, lasts_s).id

    def forget_rules(self):
        with suppress(FileNotFoundError):
            os.unlink(self.machine.home.policy)

    def entries(self, **wanted):
        with self.machine.open() as node:
            return audit.find(node, audit.AuditFilter(limit=0, **wanted))

    def story(self, target):
        """How each request for this seat stands."""
        return [(each.op, each.decision, each.outcome) for each in self.entries(target=target)]

    def ends(self, target, *story):
        eventually(lambda: self.story(target) == list(story), f"the audit log to say {story}")

    def approve(self, request):
        self.machine.as_person("approve", request, "--yes")


def held(asking):
    """The id under which a running command says that it waits."""
    line = asking.stderr.readline().decode()
    assert "Waiting for a person" in line, line
    return line.split()[-1]


def reaches(source, target):
    def is_reachable():
        nodes = source.json("status")["teams"][0]["nodes"]
        return any(node["name"] == target.name and node["reachable"] for node in nodes)

    eventually(is_reachable, f"{source.name} to reach {target.name}", timeout=60)
