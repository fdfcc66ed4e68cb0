"""These commands peek at, poke, start and stop agents."""

from collections.abc import Callable
from typing import Any

import click
import msgspec

from relayd.common.home import Home
from relayd.control import actions
from relayd.control.actions import ControlRequest, Result
from relayd_auth.errors import BadInput
from relayd_cli import options
from relayd_cli.daemon_calls import call_daemon
from relayd_cli.options import as_option, complete_seat, json_option, team_option
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table, write_output


def _control_options(command: Callable[..., Any]) -> Any:
    timeout = options.timeout_option(actions.DEFAULT_TIMEOUT_S)
    return timeout(team_option(as_option(json_option(command))))


def _ask(
    target: str, action: actions.AnyAction, given: dict[str, Any], node: str | None = None
) -> Result:
    action.check()
    order = msgspec.to_builtins(ControlRequest(target, action, node, given["timeout"]))
    done = call_daemon(
        "control", {"order": order, "team": given["team"], "seat": given["seat"]}, Result
    )
    if done.text is None:
        print_outcome(given["as_json"], done, str(done))
    elif given["as_json"]:
        print_json(done)
    else:  # it is harmless already, and may have colours
        write_output(f"{done.text}\n".encode() + b"\x1b[0m" * ("\x1b" in done.text))
    return done


@click.command("peek")
@click.argument("target", metavar="SEAT", shell_complete=complete_seat)
@click.option(
    "--scrollback", type=click.IntRange(0), default=0, metavar="N", help="Also N earlier lines."
)
@click.option("--colour", "--color", "colour", is_flag=True, help="Keep colours.")
@_control_options
def peek_command(target: str, scrollback: int, colour: bool, **given: Any) -> None:
    """Show a seat's screen, on any machine that allows it."""
    _ask(target, actions.Peek(scrollback=scrollback, colour=colour), given)


@click.command("poke")
@click.argument("target", metavar="SEAT", shell_complete=complete_seat)
@click.argument("text", required=False)
@click.option(
    "--keys",
    metavar="KEYS",
    help="Press these instead, such as Down,Enter. This is a right of its own.",
)
@_control_options
def poke_command(target: str, text: str | None, keys: str | None, **given: Any) -> None:
    """Put text into an agent's input, stamped with its sender.

    The result says whether the text was taken, or is waiting for the agent to be idle.
    """
    if text is not None and keys is None:
        _ask(target, actions.Poke(text=text), given)
    elif keys is not None and text is None:
        _ask(target, actions.Keys(keys=tuple(keys.replace(",", " ").split())), given)
    else:
        raise BadInput("A poke takes a text or --keys.", "Give one of the two.")


@click.command("spawn")
@click.argument("agent")
@click.option("--name", required=True, metavar="SEAT", help="Its seat, which is made if it is new.")
@options.node_option
@options.request_options(actions.Spawn)
@click.option("--room", metavar="ROOM", help="A room for it to join, by name or id.")
@click.option(
    "--idle-stop",
    type=options.Duration(),
    metavar="TIME",
    help="Stop it once no browser has watched that room for this long.",
)
@_control_options
def spawn_command(name: str, node: str | None, **given: Any) -> None:
    """Start one of a machine's agent definitions, in tmux."""
    if given["room"] is not None:
        _, room = options.open_named_room(given["room"], given["team"])
        given |= {"room": room.id.hex(), "team": room.team.hex()}
    if given["task"] is not None:
        from relayd.tasks.team_lookup import caller_for_task

        caller = options.this_caller(given["team"])
        given["team"] = caller_for_task(options.open_node(), caller, given["task"]).team
    _ask(name, actions.Spawn.of(given), given, node)


@click.command("stop")
@click.argument("target", metavar="SEAT", shell_complete=complete_seat)
@options.request_options(actions.Stop)
@_control_options
def stop_command(target: str, **given: Any) -> int:
    """End a seat's agent. Exits with 1 if the end is not confirmed."""
    return int(_ask(target, actions.Stop.of(given), given).outcome != "stopped")


@click.command("agents")
@options.node_option
@team_option
@json_option
def agents_command(node: str | None, team: str | None, as_json: bool) -> None:
    """List the agent definitions that a machine can spawn, as its daemon finds them."""
    from relayd.control.definitions import list_definitions
    from relayd_cli.listings import node_rows

    found = node_rows("agents", node, team) if node else list_definitions(Home.from_environment())
    if as_json:
        print_json(found)
        return
    rows = [
        (d.name, "yes" if d.installed else "no", " ".join(d.capabilities), d.description, d.program)
        for d in found
    ]
    print_table(["agent", "installed", "capabilities", "description", "program"], rows)
    print_stderr("Add your own under [agent.NAME] in config.toml.")


@click.command("launch", hidden=True)
@click.argument("packed")
def launch_command(packed: str) -> None:
    """Be the first process of a pane that `spawn` has opened."""
    from relayd.control.launch import launch

    launch(packed)
