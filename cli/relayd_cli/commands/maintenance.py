"""These commands back up, restore, verify and rebuild the store."""

import click

from relayd.common.home import Home
from relayd.common.text import format_size, pluralize
from relayd.common.times import local_time
from relayd_cli.options import json_option, open_node, this_caller
from relayd_cli.output import print_outcome, print_stderr
from relayd_cli.progress import progress_bar

_file_argument = click.argument("file", required=False, type=click.Path(readable=False))


@click.command("backup")
@_file_argument
@json_option
def backup_command(file: str | None, as_json: bool) -> None:
    """Save the store and the node's key in one file, while mail flows.

    With no FILE it goes to backups/ in the home, as the daemon's daily ones do, and the oldest
    there is deleted. FILE may be a folder. Whoever can read a backup can act as this node.
    Attached files are not in it.
    """
    from relayd.maintenance.backups import back_up

    with progress_bar() as progress:
        made = back_up(open_node(), file, progress)
    print_outcome(as_json, made, f"Backed up {pluralize(made.events, 'event')} to {made.file}")
    if (files := made.files).here:
        print_stderr(
            f"Not in the backup: {pluralize(files.here, 'attached file')} "
            f"({format_size(files.size)}), {files.undelivered:,} of them not yet delivered. "
            f"To keep them, copy {files.folder}"
        )


@click.command("restore")
@_file_argument
@json_option
def restore_command(file: str | None, as_json: bool) -> None:
    """Go back to a backup, by default the latest.

    The backup is checked first, and the replaced store is set aside. A running daemon is stopped
    and started again. Peers then supply what came after the backup.
    """
    from relayd.maintenance.restore import restore

    with progress_bar() as progress:
        done = restore(Home.from_environment(), this_caller(), file, progress)
    open_node()  # On closing, it clears what was erased since the backup.
    made = local_time(done.made_at)
    text = f"Restored {done.node} as of {made}, with {pluralize(done.events, 'event')}."
    print_outcome(as_json, done, text)
    if done.set_aside:
        print_stderr(f"The replaced store is in {done.set_aside}")
    if done.files.here or done.files.absent:
        print_stderr(
            f"A backup holds no attached files: {done.files.here:,} are still here, and "
            f"{done.files.absent:,} are not. `relayd file get` asks peers for one."
        )
    if done.grants:
        print_stderr("Keys revoked since then have their seats again; see `relayd key list`.")
    if not done.restarted:
        print_stderr("Run `relayd up`, and peers supply what came later.")


@click.command("verify")
@json_option
def verify_command(as_json: bool) -> int:
    """Check every signature, chain, derived table and attached file.

    It changes nothing, and mail flows meanwhile. Exits with 1 if something is wrong.
    """
    from relayd.maintenance.verify import verify

    with progress_bar() as progress:
        verdict = verify(Home.from_environment(), progress)
    lines = [f"! {problem.what}" for problem in verdict.problems]
    lines += dict.fromkeys(problem.fix for problem in verdict.problems)
    sound = f"The store is intact, with {pluralize(verdict.events, 'event')}."
    if (files := verdict.files).here or files.absent:
        sound += (
            f"\nChecked {pluralize(files.here, 'attached file')} ({format_size(files.size)}); "
            f"{files.absent:,} more that the log names are not on this node."
        )
    print_outcome(as_json, verdict, "\n".join(lines) or sound)
    return int(not verdict.ok)


@click.command("rebuild")
@json_option
def rebuild_command(as_json: bool) -> None:
    """Rebuild mailboxes, receipts and rosters from the log.

    It is all or nothing. Commands that write wait until it ends.
    """
    from relayd.maintenance.verify import rebuild

    with progress_bar() as progress:
        events = rebuild(open_node(), progress)
    print_outcome(
        as_json, {"events": events}, f"Rebuilt the tables from {pluralize(events, 'event')}."
    )
