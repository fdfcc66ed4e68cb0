"""This module asks every installed harness in turn, and goes on past one that fails."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from relayd.common.problem import Problem
from relayd.harness_api.environment import cache_conversation_variables
from relayd.harness_api.registry import catch_plugin_errors, harnesses, plugin_problems
from relayd.store.node import Node
from relayd.wake.adapter import adapter_of
from relayd.wake.gate import harness_screens

if TYPE_CHECKING:
    from relayd.daemon.runtime import Runtime


def start_harnesses(runtime: "Runtime") -> None:
    cache_conversation_variables(runtime.home)
    for name in harnesses():
        with catch_plugin_errors(name):
            adapter_of(name).start_jobs(runtime)


def harness_problems(node: Node) -> Iterator[Problem]:
    """Yield what each harness reports, and then name those that are themselves broken."""
    for name in harnesses():
        with catch_plugin_errors(name):
            yield from adapter_of(name).problems(node)
    harness_screens()  # so that rules which are not valid are named too
    yield from plugin_problems()
