import click

from relayd.home import Home
from relayd.text import counted
from relayd_cli.options import json_option, open_node
from relayd_cli.output import remark, result
from relayd_cli.progress import progress_bar

_file_argument = click.argument("file", required=False, type=click.Path(readable=False))


@click.command("backup")
@_file_argument
@json_option
def backup_command(file: str | None, as_json: bool) -> None:
    """Save the store and the node's key in one file, while mail flows.

    With no FILE it goes to backups/ in the home, as the daemon's daily ones do, and the oldest
    there makes way. FILE may be a folder. Whoever can read a backup can act as this node.
    """
    from relayd.upkeep.backups import back_up

    with progress_bar() as progress:
        made = back_up(open_node(), file, progress)
    result(as_json, made, f"Backed up {counted(made.events, 'event')} to {made.file}")


@click.command("restore")
@_file_argument
@json_option
def restore_command(file: str | None, as_json: bool) -> None:
    """Go back to a backup, by default the latest.

    The backup is checked first, and the replaced store is set aside. A running daemon is stopped
    and started again. Peers then supply what came after the backup.
    """
    from relayd.upkeep.restoring import restore

    with progress_bar() as progress:
        done = restore(Home.from_environment(), file, progress)
    text = f"Restored {done.node} as of {done.made_at}, with {counted(done.events, 'event')}."
    result(as_json, done, text)
    if done.set_aside:
        remark(f"The replaced store is in {done.set_aside}")
    if done.grants:
        remark("Keys revoked since then have their seats again; see `relayd key list`.")
    if not done.restarted:
        remark("Run `relayd up`, and peers supply what came later.")


@click.command("verify")
@json_option
def verify_command(as_json: bool) -> int:
    """Check every signature, chain and derived table.

    It changes nothing, and mail flows meanwhile. Exits with 1 if something is wrong.
    """
    from relayd.upkeep.verifying import verify

    with progress_bar() as progress:
        verdict = verify(Home.from_environment(), progress)
    lines = [f"! {problem.what}" for problem in verdict.problems]
    lines += dict.fromkeys(problem.fix for problem in verdict.problems)
    sound = f"The store is sound, with {counted(verdict.events, 'event')}."
    result(as_json, verdict, "\n".join(lines) or sound)
    return int(not verdict.ok)


@click.command("rebuild")
@json_option
def rebuild_command(as_json: bool) -> None:
    """Make mailboxes, receipts and rosters again from the log.

    It is all or nothing. Commands that write wait until it ends.
    """
    from relayd.upkeep.verifying import rebuild

    with progress_bar() as progress:
        events = rebuild(open_node(), progress)
    result(as_json, {"events": events}, f"Rebuilt the tables from {counted(events, 'event')}.")
