"""The `sync` command brings this node in sync with its peers."""

import click

from relayd_cli.options import (
    json_option,
    open_node,
    timeout_option,
)
from relayd_cli.output import print_outcome, print_stderr


@click.command("sync")
@timeout_option(60)
@json_option
def sync_command(timeout: float, as_json: bool) -> None:
    """Sync with each reachable neighbour, with or without the daemon."""
    from relayd_cli.sync_runner import sync

    node = open_node()
    synced = sync(node, timeout)
    level = sorted({link.peer for link in synced.links if link.state == "up"})
    reached = level + [f"the broker of {x.team}" for x in synced.brokers if x.carries_mail]
    text = f"In sync with {', '.join(reached)}." if reached else "No neighbour was reached."
    print_outcome(as_json, synced, text)
    for broker in synced.brokers:
        if broker.error:
            print_stderr(f"{broker.error}\n{broker.next_step}")
    for link in synced.links:
        if link.peer not in level:
            print_stderr(
                f"{link.peer} was not reached: {link.error or 'it has not dialled this node.'}"
            )
            if link.next_step:
                print_stderr(link.next_step)
