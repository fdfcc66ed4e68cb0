"""This module reads all of a source, then adds what the node lacks, in short transactions."""

import time
from contextlib import closing
from pathlib import Path

from relayd.common.names import parse_name
from relayd.common.progress import Progress, no_progress
from relayd.common.text import one_line, pluralize
from relayd.importing import agmsg, hcom, roundtable
from relayd.importing.names import team_name
from relayd.importing.records import ImportNote
from relayd.importing.report import ImportNotes, ImportReport, printable
from relayd.importing.staging import StagingArea
from relayd.importing.writer import ImportWriter
from relayd.maintenance.disk_space import require_space
from relayd.store.node import Node
from relayd.teams.directory import find_team, projects, team_by_id
from relayd_auth.errors import BadInput, NotFound

READERS = {"agmsg": agmsg.read, "hcom": hcom.read, "roundtable": roundtable.read}
_EXAMPLES = 5
_PAUSE_BETWEEN_BATCHES_S = 0.004  # longer than a waiting writer sleeps between its tries


def import_history(
    node: Node,
    tool: str,
    path: str,
    *,
    team: str | None = None,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> ImportReport:
    """`team` picks one of agmsg's teams. For a tool without teams it is where the mail goes."""
    source, notes = Path(path).expanduser().resolve(), ImportNotes()
    with closing(StagingArea(tool, notes)) as stage:
        for number, record in enumerate(READERS[tool](source)):
            if number % 1000 == 0:
                progress("Reading", number, None)
            stage.add(record)
        _refuse_if_nothing_understood(stage, source)
        owners = {root: team_by_id(node, key).name for root, key in projects(node).items()}
        writers = {
            staged: ImportWriter(node, name, notes, dry_run)
            for staged, name in _destinations(node, stage, team, owners).items()
        }
        done, total = 0, sum(map(stage.count, writers))
        for staged, writer in writers.items():
            for note in stage.teams[staged].notes(writer.team.name):
                if note.kind != "team" or tool == "agmsg":
                    notes.add(note)
            writer.set_up(stage.teams[staged], owners)
            for batch in stage.batches(staged):
                if not dry_run:  # a message takes room in the log, the tables and the index
                    size = 3 * sum(len(each.body) for each in batch)
                    require_space(node.home.path, size, "the imported mail")
                writer.write(batch)
                progress("Importing", done := done + len(batch), total)
                time.sleep(_PAUSE_BETWEEN_BATCHES_S)
    teams = [writer.report for writer in writers.values()]
    return ImportReport(
        tool, printable(str(source)), teams, notes.counts["skipped"], notes.listed()
    )


def _refuse_if_nothing_understood(stage: StagingArea, source: Path) -> None:
    """A source with no mail is fine, but not one whose mail was all left out."""
    left_out = [one_line(note.text) for note in stage.notes.listed() if note.kind == "skipped"]
    if left_out and not any(map(stage.count, stage.teams)):
        count = pluralize(stage.notes.counts["skipped"], "item")
        cause = f"No message in {source} was understood, and nothing was imported: {count} skipped."
        raise BadInput(
            "\n".join([printable(cause), *left_out[:_EXAMPLES]]),
            f"Check that this is {stage.tool}'s mail. If {stage.tool} is newer, upgrade relayd.",
        )


def _destinations(
    node: Node, stage: StagingArea, chosen: str | None, owners: dict[str, str]
) -> dict[str, str]:
    """The staged teams that are to be imported, each with the team that it goes to."""
    names = sorted(stage.teams)
    if chosen:
        try:
            chosen = find_team(node, chosen).name
        except NotFound:
            chosen = team_name(chosen) if stage.tool == "agmsg" else parse_name(chosen, "team")
    if stage.tool == "roundtable" and not chosen:
        chosen = next(map(owners.get, stage.teams[names[0]].projects), None)
    if not chosen:
        return {name: name for name in names}
    if stage.tool != "agmsg":
        return {names[0]: chosen}
    if (picked := chosen.partition("~")[0]) not in names:
        raise NotFound(
            f"agmsg has no team {picked} there; it has: {', '.join(names) or 'none'}.",
            "Name one of those, or leave out --team and RELAYD_TEAM to import them all.",
        )
    if others := ", ".join(name for name in names if name != picked):
        stage.notes.add(ImportNote("team", f"Only {picked} was asked for, and not {others}."))
    return {picked: chosen}
