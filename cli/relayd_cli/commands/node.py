import click

from relayd.home import Home
from relayd_cli.options import json_option, open_node
from relayd_cli.output import remark, result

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
    from relayd.teams.membership import name_node

    node = open_node(name)
    if name is not None:
        name_node(node, name)
    described = {"node": node.name, "key": node.me.hex(), "home": node.home.path}
    result(as_json, described, f"This node is {node.name}, in {node.home.path}.")


@click.command("up")
@_listen_option
@_http_option
@json_option
def up_command(listen: str | None, http: str | None, as_json: bool) -> None:
    """Start the daemon, and return once it serves.

    The options are remembered. A daemon of another version, or with other options, is replaced.
    If the service is installed, it is started through that.
    """
    from relayd.daemon import lifecycle, service

    node = open_node()
    daemon, started = lifecycle.start(node, listen, http)
    if started and (found := service.status(node.home)).installed and not found.running:
        remark("\n".join(found.warnings))
    described = {"running": True, "pid": daemon.pid, "version": daemon.version}
    result(
        as_json, described, f"The daemon is {'' if started else 'already '}up, pid {daemon.pid}."
    )


@click.command("down")
@json_option
def down_command(as_json: bool) -> None:
    """Stop the daemon. Mail can still be sent and read."""
    from relayd.daemon import lifecycle

    stopped = lifecycle.stop(Home.from_environment())
    result(as_json, {"running": False}, f"The daemon is {'' if stopped else 'already '}down.")


@click.command("daemon")
@_listen_option
@_http_option
@click.option("--detached", is_flag=True, hidden=True)
def daemon_command(listen: str | None, http: str | None, detached: bool) -> None:
    """Run the daemon in the foreground."""
    from relayd.daemon import lifecycle
    from relayd_cli.daemon import run_daemon

    node = open_node()
    options = lifecycle.chosen_options(node, listen, http)
    node.close()
    run_daemon(node.home, options, detached=detached)


@click.command("tunnel")
def tunnel_command() -> None:
    """Join stdin and stdout to this node's SSH endpoint.

    This is the far end of a link, as in --via 'ssh HOST relayd tunnel'.
    """
    from relayd_cli.tunnel import run_tunnel

    run_tunnel(Home.from_environment())
