from collections.abc import Callable
from typing import Any

import click
import msgspec

from relayd.control import actions
from relayd.control.actions import Order, Result
from relayd.home import Home
from relayd_auth.errors import BadInput
from relayd_cli import options
from relayd_cli.options import as_option, complete_seat, json_option, team_option
from relayd_cli.output import remark, say, say_json, table, write
from relayd_cli.resident.remote_call import call_daemon


def _control_options(command: Callable[..., Any]) -> Any:
    timeout = options.timeout_option(actions.DEFAULT_TIMEOUT_S)
    return timeout(team_option(as_option(json_option(command))))


def _ask(
    target: str, action: actions.AnyAction, given: dict[str, Any], node: str | None = None
) -> Result:
    action.check()
    order = msgspec.to_builtins(Order(target, action, node, given["timeout"]))
    result = call_daemon(
        "control", {"order": order, "team": given["team"], "seat": given["seat"]}, Result
    )
    if given["as_json"]:
        say_json(result)
    elif result.text is not None:  # it is harmless already, and may have colours
        write(f"{result.text}\n".encode() + b"\x1b[0m" * ("\x1b" in result.text))
    else:
        say(str(result))
    return result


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
@click.option(
    "--node", metavar="NODE", shell_complete=options.complete_node, help="By default, this one."
)
@click.option(
    "--project", metavar="NAME", help="Which of the team's projects there, if it has several."
)
@click.option("--room", metavar="ROOM", help="A room for it to join, by name or id.")
@click.option(
    "--idle-stop",
    type=options.Duration(),
    metavar="TIME",
    help="Stop it once no browser has watched that room for this long.",
)
@click.option("--task", metavar="ID", help="A ready task for it to hold.")
@click.option("--worktree", is_flag=True, help="Give that task its own Git worktree and branch.")
@_control_options
def spawn_command(name: str, node: str | None, **given: Any) -> None:
    """Start one of a machine's agent definitions, in tmux."""
    if given["room"] is not None:
        _, room = options.open_named_room(given["room"], given["team"])
        given |= {"room": room.id.hex(), "team": room.team.hex()}
    _ask(name, actions.Spawn.of(given), given, node)


@click.command("stop")
@click.argument("target", metavar="SEAT", shell_complete=complete_seat)
@click.option("--force", is_flag=True, help="Kill it, and what it has started.")
@_control_options
def stop_command(target: str, force: bool, **given: Any) -> int:
    """End a seat's agent. Exits with 1 if the end is not confirmed."""
    return int(_ask(target, actions.Stop(force=force), given).outcome != "stopped")


@click.command("agents")
@json_option
def agents_command(as_json: bool) -> None:
    """List the agent definitions that this machine can spawn."""
    from relayd.control.definitions import listed

    found = listed(Home.from_environment())
    if as_json:
        say_json(found)
        return
    rows = [
        (d.name, "yes" if d.installed else "no", " ".join(d.capabilities), d.description)
        for d in found
    ]
    table(["agent", "installed", "capabilities", "description"], rows)
    remark("Add your own under [agent.NAME] in config.toml.")


@click.command("launch", hidden=True)
@click.argument("packed")
def launch_command(packed: str) -> None:
    """Be the first process of a pane that `spawn` has opened."""
    from relayd.control.launch import launch

    launch(packed)
