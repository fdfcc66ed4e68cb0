"""This module lets the person retract, replace and erase their own messages and posts."""

from datetime import datetime

import msgspec

from relayd.files.operations import find_files
from relayd.files.uploads import upload_id
from relayd.mail import messages, operations, sending
from relayd.rooms import posts
from relayd.rooms.directory import room_of
from relayd.scrubbing import operations as scrubbing
from relayd.scrubbing.report import report_lines
from relayd.search.background import run_on_own_connection
from relayd.seats.caller import user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage
from relayd_api.web.pages.outcomes import sent_result
from relayd_api.web.render import url
from relayd_auth.errors import Refused


class ReplacementForm(msgspec.Struct):
    body: str = ""
    to: str = ""
    subject: str | None = None
    summary: str | None = None
    key: str | None = None
    attach: list[str] = []
    keep_files: bool = False


def own_address(team: Team) -> str:
    return Seats(team).address(user_name() + PERSON_SUFFIX, team.node.me)


def _named(call: PageRequest, node: Node) -> messages.Message:
    return operations.get_message(node, call.caller(), call.path["message"])


async def show_replacement(call: PageRequest) -> TemplateContext:
    said = await call.store.read(lambda node: _named(call, node))
    return {"said": said, "has_subject": said.subject != sending.first_line(said.body)}


async def replace(call: PageRequest) -> FormResult:
    fields = msgspec.structs.asdict(call.form(ReplacementForm))

    def write(node: Node) -> tuple[sending.Accepted, str]:
        old, actor = _named(call, node), call.actor(node)
        if old.replaced_by:
            raise Refused("That has been replaced already.", "Replace its replacement instead.")
        if old.expires_at:
            left_s = datetime.fromisoformat(old.expires_at).timestamp() - node.now_ms() / 1000
            if left_s < 1:
                raise Refused("That has expired.", "Send a new message instead.")
            fields["expires"] = f"{left_s:.3f}s"
        if fields.pop("keep_files") and old.attachments:
            kept = find_files(node, call.caller(), old.id).attachments
            fields["attach"] += [upload_id(node, each.name, each.file) for each in kept]
        draft = sending.Draft(**fields, replaces=old.id, reply_to=old.reply_to, urgent=old.urgent)
        if room := room_of(actor.team, old.id):
            sent, place = posts.post_draft(actor, room, draft), url("rooms", room.id.hex())
        else:
            sent = sending.send(actor, draft)
            place = url("mail", actor.team.name, sent.id)
        return sent, place

    sent, place = await call.store.write(write)
    if sent.warnings:  # Moving on would hide them.
        return await sent_result(call, sent, "Replaced.")
    return FormResult(go=f"{place}?at={sent.id}")


async def retract(call: PageRequest) -> FormResult:
    done = await call.store.write(
        lambda node: operations.retract(node, call.caller(), call.path["message"])
    )
    readers = ", ".join(done.already_read_by)
    return FormResult(f"Retracted, but already read by {readers}." if readers else "Retracted.")


async def erase(call: PageRequest) -> FormResult:
    report = await run_on_own_connection(
        call.runtime, lambda node: scrubbing.erase(node, call.caller(), call.path["message"])
    )
    return FormResult(" ".join(report_lines(report)))


PAGES: list[WebPage | FormAction] = [
    WebPage("/mail/{team}/{message}/replace", "replace.html", show_replacement, nav="Mail"),
    FormAction("/mail/{team}/{message}/replace", replace),
    FormAction("/mail/{team}/{message}/retract", retract),
    FormAction("/mail/{team}/{message}/erase", erase),
]
