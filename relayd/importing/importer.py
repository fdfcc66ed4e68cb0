"""`import`: read all of a source, then add what the node lacks, in short transactions."""

import time
from contextlib import closing
from pathlib import Path

from relayd.importing import agmsg, hcom, roundtable
from relayd.importing.naming import team_name
from relayd.importing.records import Note
from relayd.importing.report import Notes, Report, printable
from relayd.importing.staging import Stage
from relayd.importing.writing import Writer
from relayd.names import parse_name
from relayd.node import Node
from relayd.teams.directory import find_team, projects, team_by_id
from relayd.upkeep.progress import Progress, unwatched
from relayd_auth.errors import NotFound

READERS = {"agmsg": agmsg.read, "hcom": hcom.read, "roundtable": roundtable.read}
_OTHERS_TURN_S = 0.004  # longer than a waiting writer sleeps between its tries


def import_history(
    node: Node,
    tool: str,
    path: str,
    *,
    team: str | None = None,
    dry_run: bool = False,
    progress: Progress = unwatched,
) -> Report:
    """`team` picks one of agmsg's teams. For a tool without teams it is where the mail goes."""
    source, notes = Path(path).expanduser().resolve(), Notes()
    with closing(Stage(tool, notes)) as stage:
        for number, record in enumerate(READERS[tool](source)):
            if number % 1000 == 0:
                progress("Reading", number, None)
            stage.add(record)
        owners = {root: team_by_id(node, key).name for root, key in projects(node).items()}
        writers = {
            staged: Writer(node, name, notes, dry_run)
            for staged, name in _destinations(node, stage, team, owners).items()
        }
        done, total = 0, sum(map(stage.count, writers))
        for staged, writer in writers.items():
            for note in stage.teams[staged].notes(writer.team.name):
                if note.kind != "team" or tool == "agmsg":
                    notes.add(note)
            writer.set_up(stage.teams[staged], owners)
            for batch in stage.batches(staged):
                writer.write(batch)
                progress("Importing", done := done + len(batch), total)
                time.sleep(_OTHERS_TURN_S)
    teams = [writer.report for writer in writers.values()]
    return Report(tool, printable(str(source)), teams, notes.counts["skipped"], notes.listed())


def _destinations(
    node: Node, stage: Stage, chosen: str | None, owners: dict[str, str]
) -> dict[str, str]:
    """The staged teams that are to be imported, each with the team that it goes to."""
    names = sorted(stage.teams)
    if chosen:
        try:
            chosen = find_team(node, chosen).name
        except NotFound:
            chosen = team_name(chosen) if stage.tool == "agmsg" else parse_name(chosen, "team")
    if stage.tool == "roundtable" and not chosen:
        (root,) = stage.teams[names[0]].projects
        chosen = owners.get(root)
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
        stage.notes.add(Note("team", f"Only {picked} was asked for, and not {others}."))
    return {picked: chosen}
