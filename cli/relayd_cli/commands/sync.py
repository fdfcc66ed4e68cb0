import click

from relayd_cli.options import (
    json_option,
    open_node,
    timeout_option,
)
from relayd_cli.output import remark, result


@click.command("sync")
@timeout_option(60)
@json_option
def sync_command(timeout: float, as_json: bool) -> None:
    """Level this node with each reachable neighbour, daemon or not."""
    from relayd.rooms.files import catch_up
    from relayd_cli.syncing import sync

    node = open_node()
    synced = sync(node, timeout)
    catch_up(node, remark)
    level = sorted({link.peer for link in synced.links if link.state == "up"})
    text = f"In sync with {', '.join(level)}." if level else "No neighbour was reached."
    result(as_json, synced, text)
    for link in synced.links:
        if link.peer not in level:
            remark(f"{link.peer} was not reached: {link.error or 'it has not dialled this node.'}")
