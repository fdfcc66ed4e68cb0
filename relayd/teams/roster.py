"""Who is in a team, as a pure function of the set of its membership events.

The founder's acts always count. An admin's count only within the appointment that they cite, and
that depends on the founder's acts alone, so two admins cannot undo each other in a circle.
"""

from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

Cut = tuple[bytes, ...]  # the last events of a node that its remover had seen


class Act(msgspec.Struct, frozen=True):
    id: bytes
    author: bytes
    verb: Literal["found", "admit", "remove", "appoint", "dismiss"]
    subject: bytes
    name: str = ""
    appointment: bytes | None = None  # the author's, when an admin acts
    ends: tuple[bytes, ...] = ()  # the appointments that a dismissal ends
    cut: Cut = ()


class Standing(msgspec.Struct):
    name: str
    role: Literal["founder", "admin", "member"] = "member"
    admitted: bool = False
    cuts: list[Cut] = []  # one for each removal
    appointments: list[bytes] = []

    @property
    def is_member(self) -> bool:
        return self.admitted and not self.cuts


def fold(acts: Iterable[Act], within: Callable[[Act, Cut], bool]) -> dict[bytes, Standing]:
    """`acts` come in display order. Every key that was ever named has a standing."""
    acts = list(acts)
    if acts[0].verb != "found":
        return {}
    founder = acts[0].author
    by_founder = [act for act in acts if act.author == founder and act.subject != founder]
    appointed = {act.id: act.subject for act in by_founder if act.verb == "appoint"}
    ended = {ending for act in by_founder if act.verb == "dismiss" for ending in act.ends}

    def counts(act: Act) -> bool:
        if act.author == founder:
            return True
        if act.appointment is None or appointed.get(act.appointment) != act.author:
            return False
        return all(
            within(act, limit.cut)
            for limit in by_founder
            if act.appointment in limit.ends
            or (limit.verb, limit.subject) == ("remove", act.author)
        )

    roster = {founder: Standing(acts[0].name, "founder", admitted=True)}
    for act in acts:
        if act.verb == "admit":
            standing = roster.setdefault(act.subject, Standing(act.name))
            if not standing.admitted and counts(act):
                standing.name, standing.admitted = act.name, True
    for appointment, key in appointed.items():
        if key in roster and appointment not in ended:
            roster[key].role = "admin"
            roster[key].appointments.append(appointment)
    for act in acts:
        target = roster.get(act.subject)
        removable = ("member", "admin") if act.author == founder else ("member",)
        if act.verb == "remove" and target and target.role in removable and counts(act):
            target.cuts.append(act.cut)
    return roster
