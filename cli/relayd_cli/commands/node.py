"""These commands create a node, and start, stop and reach its daemon."""

from contextlib import closing

import click

from relayd.common.home import Home
from relayd_cli.options import json_option, open_node, this_caller
from relayd_cli.output import print_outcome, print_stderr

_listen_option = click.option(
    "--listen", metavar="HOST:PORT", help="Accept links over direct TCP; `off` ends that."
)
_http_option = click.option(
    "--http", metavar="HOST:PORT", help="Serve the signed API on loopback TCP; `off` ends that."
)


@click.command("init")
@click.option("--name", metavar="NODE", help="By default, the host's name.")
@json_option
def init_command(name: str | None, as_json: bool) -> None:
    """Make this node's key and store. Safe to repeat."""
    from relayd.access.membership import name_new_node

    node = open_node(name)
    if name is not None:
        name_new_node(node, name)
    described = {"node": node.name, "key": node.me.hex(), "home": node.home.path}
    print_outcome(as_json, described, f"This node is {node.name}, in {node.home.path}.")


@click.group("node")
def node_command() -> None:
    """Rename this node."""


@node_command.command("rename")
@click.argument("names", nargs=-1, required=True, metavar="[NODE] NAME")
@json_option
def rename(names: tuple[str, ...], as_json: bool) -> None:
    """Rename this node in all of its teams. It keeps its mail, links and rules."""
    from relayd.access.node_names import NodeRename, rename_node

    if len(names) > 2:
        raise click.UsageError("Give the new name, and at most the present one before it.")
    node = open_node()
    before = node.name
    rename_node(node, this_caller(None), NodeRename(names[-1]), *names[:-1])
    described = {"node": node.name, "key": node.me.hex()}
    print_outcome(as_json, described, f"{before} is now {node.name}. The old name leads to it.")


@click.command("up")
@_listen_option
@_http_option
@json_option
def up_command(listen: str | None, http: str | None, as_json: bool) -> None:
    """Start the daemon, and return once it serves.

    The options are remembered. A daemon of another build, or with other options, is replaced.
    If the service is installed, it is started through that.
    """
    from relayd.daemon import lifecycle, service

    node = open_node()
    daemon, started = lifecycle.start(node, listen, http)
    if started and (found := service.status(node.home)).installed and not found.running:
        print_stderr("\n".join(found.warnings))
    described = {"running": True, "pid": daemon.pid, "version": daemon.version}
    print_outcome(
        as_json, described, f"The daemon is {'' if started else 'already '}up, pid {daemon.pid}."
    )


@click.command("down")
@json_option
def down_command(as_json: bool) -> None:
    """Stop the daemon. Mail can still be sent and read."""
    from relayd.daemon import lifecycle

    stopped = lifecycle.stop(Home.from_environment())
    print_outcome(
        as_json, {"running": False}, f"The daemon is {'' if stopped else 'already '}down."
    )


@click.command("daemon")
@_listen_option
@_http_option
@click.option("--detached", is_flag=True, hidden=True)
def daemon_command(listen: str | None, http: str | None, detached: bool) -> None:
    """Run the daemon in the foreground."""
    from relayd.daemon import lifecycle
    from relayd.store.node import Node
    from relayd_cli.daemon import run_daemon

    with closing(Node.open(Home.from_environment())) as node:
        options = lifecycle.resolve_options(node, listen, http)
    run_daemon(node.home, options, detached=detached)


@click.command("tunnel")
def tunnel_command() -> None:
    """Join stdin and stdout to this node's SSH endpoint.

    This is the far end of a link, as in --via 'ssh HOST relayd tunnel'.
    """
    from relayd_cli.tunnel import run_tunnel

    run_tunnel(Home.from_environment())
