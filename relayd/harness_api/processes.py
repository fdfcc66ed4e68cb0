"""These walks of the process tree stop at a shared host, which belongs to no one agent."""

from relayd.harness_api.harness import Harness
from relayd.harness_api.registry import harnesses
from relayd.system.process_tree import Process, ProcessInfo, descendants, process_chain


def hosted_harness(found: ProcessInfo) -> Harness | None:
    """Return the harness whose shared host this process is, if it is one."""
    for harness in harnesses().values():
        host = harness.shared_host
        runs_host = host and host.subcommand in found.argv[1:3]
        if runs_host and found.unversioned_program in harness.programs:
            return harness
    return None


def own_ancestors(pid: int | None) -> list[ProcessInfo]:
    """Return the process, then its ancestors for as far as they say anything about it."""
    return process_chain(pid, until=hosted_harness) if pid else []


def own_descendants(process: Process) -> list[ProcessInfo]:
    """Leave out a shared host and what is under it, which other sessions need."""
    return descendants(process, skip=hosted_harness)
