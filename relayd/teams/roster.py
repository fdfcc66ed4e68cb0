"""This module decides who is in a team, as a pure function of the set of its membership events.

The founder's acts always count. An admin's count only within the appointment that they cite, and
that depends on the founder's acts alone, so two admins cannot undo each other in a circle.
"""

from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

Cut = tuple[bytes, ...]  # the last events of a node that its remover had seen


class MembershipOp(msgspec.Struct, frozen=True):
    id: bytes
    author: bytes
    verb: Literal["found", "admit", "rename", "remove", "appoint", "dismiss", "leave", "return"]
    subject: bytes
    name: str = ""
    appointment: bytes | None = None  # the author's, when an admin acts
    ends: tuple[bytes, ...] = ()  # the appointments that a dismissal ends
    cut: Cut = ()


class Membership(msgspec.Struct):
    name: str
    role: Literal["founder", "admin", "member"] = "member"
    admitted: bool = False
    cuts: list[Cut] = []  # one for each removal
    appointments: list[bytes] = []
    former_names: list[str] = []
    has_left: bool = False  # by its own choice; unlike a removal, this leaves its events counting

    @property
    def is_member(self) -> bool:
        return self.admitted and not self.cuts and not self.has_left


def appointment_cuts(
    by_founder: Iterable[MembershipOp], admin: bytes, appointment: bytes
) -> list[Cut]:
    """Where the founder ended an appointment, by dismissing or removing its holder."""
    return [
        act.cut
        for act in by_founder
        if appointment in act.ends or (act.verb, act.subject) == ("remove", admin)
    ]


def fold_roster(
    acts: Iterable[MembershipOp], within: Callable[[MembershipOp, Cut], bool]
) -> dict[bytes, Membership]:
    """`acts` come in display order. Every key that was ever named has an entry."""
    acts = list(acts)
    if acts[0].verb != "found":
        return {}
    founder = acts[0].author
    by_founder = [act for act in acts if act.author == founder and act.subject != founder]
    appointed = {act.id: act.subject for act in by_founder if act.verb == "appoint"}
    ended = {ending for act in by_founder if act.verb == "dismiss" for ending in act.ends}

    def counts(act: MembershipOp) -> bool:
        if act.author == founder:
            return True
        if act.appointment is None or appointed.get(act.appointment) != act.author:
            return False
        cuts = appointment_cuts(by_founder, act.author, act.appointment)
        return all(within(act, cut) for cut in cuts)

    roster = {founder: Membership(acts[0].name, "founder", admitted=True)}
    for act in acts:
        if act.verb == "admit":
            standing = roster.setdefault(act.subject, Membership(act.name))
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
    for act in acts:
        own = roster.get(act.author)
        if act.verb == "rename" and own and all(within(act, cut) for cut in own.cuts):
            own.former_names = sorted({*own.former_names, own.name} - {act.name})
            own.name = act.name
        target, author = roster.get(act.subject), roster.get(act.author)
        if act.verb in ("leave", "return") and target and author and author.admitted:
            target.has_left = target.has_left if author.cuts else act.verb == "leave"
    return roster
