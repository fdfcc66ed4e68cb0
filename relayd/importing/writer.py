"""This module brings one staged team into the node.

A dry run takes the same steps, less the writes.
"""

import os
from collections import defaultdict
from contextlib import AbstractContextManager

import msgspec

from relayd.access.membership import create_team
from relayd.importing.records import ImportNote
from relayd.importing.report import ImportNotes, TeamImportReport, printable
from relayd.importing.staging import StagedMessage, StagedTeam
from relayd.mail.events import MessageSent
from relayd.mail.receipts import mark
from relayd.mail.sending import first_line
from relayd.mail.tables import DeliveryState
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.manage import add_seat
from relayd.store.node import Node
from relayd.system.paths import same_path
from relayd.teams.directory import Team, find_team, team_by_id
from relayd_auth.errors import NotFound


class ImportWriter:
    def __init__(self, node: Node, name: str, notes: ImportNotes, dry_run: bool) -> None:
        """This only looks, and refuses a team that cannot be written to."""
        self.node, self.notes, self.dry_run = node, notes, dry_run
        self._mailboxes: dict[str, tuple[str, bytes]] = {}
        try:
            self.team = find_team(node, name)
            self.team.require_membership()
        except NotFound:
            self.team = Team(node, b"", name)  # no row has this id
        self.report = TeamImportReport(self.team.name, created=not self.team.id)

    def _transaction(self) -> AbstractContextManager[None]:
        return self.node.db.snapshot() if self.dry_run else self.node.transaction()

    def set_up(self, roster: StagedTeam, owners: dict[str, str]) -> None:
        """`owners` has the team of each project root, and gains this one's."""
        if self.report.created and not self.dry_run:
            self.team, _ = create_team(self.node, self.team.name)
        for root in sorted(roster.projects):
            self._add_project(root, owners)
        for name in roster.seats:
            with self._transaction():
                self._mailboxes[name] = self._mailbox(name)

    def _add_project(self, root: str, owners: dict[str, str]) -> None:
        name = self.team.name
        if not os.path.isabs(root) or "\0" in root:
            self.notes.add(
                ImportNote("project", f"{root}, of {name}, is no absolute path: not kept.")
            )
            return
        root = next((known for known in owners if same_path(known, root)), os.path.realpath(root))
        if root not in owners:
            owners[root] = name
            self.report.projects_added.append(printable(root))
            if not self.dry_run:
                row = (os.fsencode(root), self.team.id)
                with self.node.transaction():
                    self.node.db.run("INSERT OR IGNORE INTO projects VALUES (?, ?)", *row)
        if owners[root] != name:
            self.notes.add(ImportNote("project", f"{root}, of {name}, stays with {owners[root]}."))
        elif not os.path.isdir(root):
            self.notes.add(ImportNote("project", f"{root}, of {name}, does not exist here: kept."))

    def _mailbox(self, name: str) -> tuple[str, bytes]:
        seats, me = Seats(self.team), self.node.me
        given, holder, node, where = name, seats.reached_by(name), me, None
        if holder:
            name, node = holder.name, holder.node
            where = f"lives on {self.team.node_name(node)}" if node != me else None
        elif seats.get(name + PERSON_SUFFIX, me):
            name, where = name + PERSON_SUFFIX, "is a person on this node"
        elif closed := seats.on_node(name, me):
            name, where = closed.name, "was removed, and keeps a closed mailbox"
        else:
            self.report.seats_added.append(name)
            if not self.dry_run:
                add_seat(self.team, name)
        if where:
            text = f"In {self.team.name}, {given} {where}"
            self.notes.add(ImportNote("seat", f"{text}: its mail goes there."))
        return name, node

    def write(self, batch: list[StagedMessage]) -> None:
        """What is here is looked up inside the transaction, so two imports may run at once."""
        behind: dict[tuple[str, bytes, DeliveryState], list[bytes]] = defaultdict(list)
        with self._transaction():
            if not self.dry_run:
                team_by_id(self.node, self.team.id).require_membership()
            for staged in batch:
                if shown := self._find_imported(staged.key):
                    self.report.already_here += 1
                    moved = self._new_receipts(staged, shown[0])
                    self.report.newly_read += bool(moved)
                    for receipt in moved:
                        behind[receipt].append(shown[1])
                else:
                    self._add(staged)
            if behind and not self.dry_run:
                seats = Seats(self.team)
                for (name, node, state), ids in behind.items():
                    if seat := seats.get(name, seats.current_node(name, node)):
                        mark(seats, seat, state, ids)

    def _find_imported(self, key: bytes) -> tuple[int, bytes] | None:
        found: tuple[int, bytes] | None = self.node.db.row(
            "SELECT pos, id FROM messages INDEXED BY messages_imported JOIN events USING (pos)"
            " WHERE import_key = ? AND team = ? AND NOT is_copy",
            *(key, self.team.id),
        )
        return found

    def _new_receipts(
        self, staged: StagedMessage, pos: int
    ) -> list[tuple[str, bytes, DeliveryState]]:
        reached = dict.fromkeys(staged.origin.read, DeliveryState.read)
        reached |= dict.fromkeys(staged.origin.acked, DeliveryState.acked)
        query = "SELECT seat, node, state FROM deliveries WHERE pos = ?"
        return [
            (seat, node, there)
            for seat, node, here in (self.node.db.rows(query, pos) if reached else ())
            if here < (there := reached.get(seat.removesuffix(PERSON_SUFFIX), DeliveryState.stored))
        ]

    def _add(self, staged: StagedMessage) -> None:
        origin, mailboxes = staged.origin, self._mailboxes
        self.report.imported += 1
        self.report.unread += not {*origin.read, *origin.acked}.issuperset(staged.to)
        if self.dry_run:
            return
        answered = self._find_imported(staged.answers) if staged.answers else None
        sent = MessageSent(
            sender=staged.sender,
            to=tuple(mailboxes[name] for name in staged.to),
            subject=first_line(staged.body),
            body=staged.body,
            summary=staged.summary,
            reply_to=answered[1] if answered else None,
            imported=msgspec.structs.replace(
                origin,
                read=tuple(mailboxes[name][0] for name in origin.read),
                acked=tuple(mailboxes[name][0] for name in origin.acked),
            ),
        )
        self.node.record(self.team.id, sent)
