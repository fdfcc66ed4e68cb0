"""This module resolves the names in a query, and decides whether a message matches it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from relayd.common import names
from relayd.common.dates import parse_date
from relayd.mail import messages
from relayd.search.documents import SearchDocument, label, seat_label
from relayd.search.query import QueryTerm
from relayd.search.tokenizer import Phrase
from relayd.search.unread import UnreadFilter
from relayd.seats.caller import Actor, user_name
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput, NotFound

_FOREVER_MS = 2**50


class TextFilter(NamedTuple):
    phrase: Phrase
    subject_only: bool
    wanted: bool


class LabelFilter(NamedTuple):
    any_of: frozenset[str]
    wanted: bool


class SearchCriteria:
    """Names are looked up in these teams alone, so that a caller learns nothing of the others."""

    def __init__(
        self,
        node: Node,
        teams: Sequence[Team],
        terms: list[QueryTerm],
        reader: Actor | None,
        timezone: str | None = None,
    ) -> None:
        self._node, self._teams, self._timezone = node, teams, timezone
        terms = [self._with_own_name(term, reader) for term in terms]
        self.texts: list[TextFilter] = []
        self.labels: list[LabelFilter] = []
        self.since_ms, self.until_ms = 0, _FOREVER_MS
        self.only: set[int] | None = None  # positions, as are those left out
        self.excluded: set[int] = set()
        self.states: set[bool] = set()  # True for unread
        for term in terms:
            self._add(*term)
        named = [value for field, value, wanted in terms if field == "to" and wanted]
        self.unread = UnreadFilter(node, teams, named, reader) if self.states else None

    def passes_state_filters(self, pos: int) -> bool:
        """The part of a match that needs no text."""
        if pos in self.excluded:
            return False
        return self.unread is None or self.states == {pos in self.unread}

    def matches(self, document: SearchDocument) -> bool:
        return (
            self.since_ms <= document.sent_ms < self.until_ms
            and all(bool(any_of & document.labels) == wanted for any_of, wanted in self.labels)
            and all(
                any(map(phrase.find, document.texts[: 1 if subject_only else 3])) == wanted
                for phrase, subject_only, wanted in self.texts
            )
        )

    def _with_own_name(self, term: QueryTerm, reader: Actor | None) -> QueryTerm:
        """`me` is the reader's seat, or else this node's person."""
        if term.field not in ("from", "to") or names.fold(term.value) != "me" or not self._teams:
            return term
        if reader and not reader.seat.is_person:
            return term._replace(value=reader.seat.name)
        return term._replace(value=f"{user_name()}@{self._node.me.hex()}")

    def _add(self, field: str, value: str, wanted: bool) -> None:
        if field in ("", "subject"):
            self.texts.append(TextFilter(Phrase(value), bool(field), wanted))
        elif field in ("after", "before"):
            moment = parse_date(value, self._node.now_ms(), self._timezone)
            if (field == "after") == wanted:
                self.since_ms = max(self.since_ms, moment)
            else:
                self.until_ms = min(self.until_ms, moment)
        elif field in ("id", "thread"):
            found = self._positions(field, value)
            if wanted:
                self.only = found if self.only is None else self.only & found
            else:
                self.excluded |= found
        elif field == "is":
            if value.lower() not in ("unread", "read"):
                raise BadInput(f"There is no filter is:{value}.", "Use is:unread or is:read.")
            self.states.add((value.lower() == "unread") == wanted)
        else:
            self.labels.append(
                LabelFilter(frozenset(self._labels(field, names.fold(value))), wanted)
            )

    def _labels(self, field: str, value: str) -> list[str]:
        if field == "team":
            return [label("team", key=self._team(value))]
        if field == "node":
            return [label("node", key=key) for key in self._nodes(value)]
        if field == "to" and value[0] in "@#":
            return [label("tag", value[1:])]
        name, _, node = value.removeprefix("@").partition("@")
        keys = self._nodes(node) if node else None
        renamed = [
            seat_label(field, seat.name, key)
            for seats in map(Seats, self._teams)
            for seat in seats.ever_called(name)
            if seat.name != name and (keys is None or seat.node in keys)
            for key in seats.source_nodes(seat)
        ]
        if keys:
            return [*renamed, *(seat_label(field, name, key) for key in keys)]
        return [*renamed, seat_label(field, name), *([label("tag", name)] if field == "to" else [])]

    def _team(self, name: str) -> bytes:
        known = {team.id: team.name.partition("~")[0] for team in self._teams}
        listed = f"This search covers: {', '.join(team.name for team in self._teams) or 'none'}."
        try:
            return names.resolve_name(known, name, "team", listed)
        except NotFound as error:
            raise BadInput(error.cause, error.next_step) from None

    def _nodes(self, name: str) -> set[bytes]:
        found = set()
        for team in self._teams:
            with suppress(NotFound):
                found.add(team.find_node(name))
        if not found:
            raise BadInput(f"There is no node {name!r}.", "`relayd status` lists the nodes.")
        return found

    def _positions(self, field: str, prefix: str) -> set[int]:
        found = []
        for team in self._teams:
            with suppress(NotFound):
                found.append(messages.locate_in(team, prefix))
        if len(found) > 1:
            raise BadInput(f"More than one message id starts with {prefix!r}.", "Give more digits.")
        if field == "thread" and found:
            return set(messages.thread_positions(self._node, found[0]))
        return {each.pos for each in found}
