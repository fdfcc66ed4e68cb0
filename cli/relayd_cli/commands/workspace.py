"""These commands put agents' panes on this terminal."""

from collections.abc import Callable
from contextlib import suppress

import click

from relayd_auth.errors import RelaydError
from relayd_cli.entry import print_error
from relayd_cli.options import complete_seat, open_node, team_option, this_caller

_hold_option = click.option("--hold", is_flag=True, hidden=True)


def _run(work: Callable[[], int], *, hold: bool) -> int:
    """`hold` is for where an error would vanish with the screen, before it is read."""
    try:
        code = work()
    except RelaydError as error:
        if not hold:
            raise
        code = print_error(error)
    if code and hold:
        with suppress(EOFError):
            input("Press Enter to go on.")
    return code


@click.command("attach")
@click.argument("target", metavar="SEAT", shell_complete=complete_seat)
@click.option(
    "--ssh", metavar="DEST", help="How ssh reaches its machine, such as '-p 2222 me@server'."
)
@click.option("--remote-relayd", metavar="PATH", help="With --ssh, where relayd is there.")
@click.option("--here", is_flag=True, hidden=True)  # the far side, which must not hop again
@_hold_option
@team_option
def attach_command(
    target: str,
    ssh: str | None,
    remote_relayd: str | None,
    here: bool,
    hold: bool,
    team: str | None,
) -> int:
    """Sit at an agent's terminal, over your own SSH if it is elsewhere.

    Ctrl-\\ leaves, and the agent goes on.
    """
    from relayd_cli.workspace.attach_pane import attach

    return _run(
        lambda: attach(open_node(), this_caller(team), target, ssh, remote_relayd, here=here),
        hold=hold,
    )


@click.command("arrange")
@click.argument("targets", metavar="[SEAT]...", nargs=-1, shell_complete=complete_seat)
@_hold_option
@team_option
def arrange_command(targets: tuple[str, ...], hold: bool, team: str | None) -> int:
    """Show a team's running agents, or these, as panes side by side.

    Ctrl-] or a click goes to another pane. Ctrl-\\ leaves, and the agents go on.
    """
    from relayd_cli.workspace.arrange_panes import arrange

    return _run(lambda: arrange(open_node(), this_caller(team), targets), hold=hold)
