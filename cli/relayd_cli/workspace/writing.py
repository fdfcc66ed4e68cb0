"""This module carries out the keys that read, write and answer mail, and that add a task."""

from rich.text import Text

from relayd.common.names import SHORT_ID
from relayd.common.text import escape_controls
from relayd.mail import operations, sending
from relayd.mail.messages import MessageHeader
from relayd.mail.rendering import for_person
from relayd.mail.requests import MessageIds
from relayd.rooms import replying
from relayd.seats.caller import Caller
from relayd.store.node import Node
from relayd.tasks import operations as task_operations
from relayd.tasks.requests import Edit
from relayd_cli.options import this_caller
from relayd_cli.workspace.base import WorkspaceBase
from relayd_cli.workspace.dialogs import ChoiceDialog
from relayd_cli.workspace.forms import WritingDialog

_REPLY_TO_ALL = "Send to all"


def _person(app: WorkspaceBase) -> Caller:
    assert app.look.team
    return this_caller(app.look.team.hex())


def _outcome(sent: sending.Accepted) -> str:
    return " ".join([sent.confirmation(), *sent.warnings])


async def _ask(app: WorkspaceBase, dialog: WritingDialog) -> None:
    if done := await app.push_screen_wait(dialog):
        app.show_message(done)
        await app.read()


async def read(app: WorkspaceBase, message: MessageHeader) -> None:
    caller, ids = _person(app), MessageIds(ids=[message.id])

    def load(node: Node) -> tuple[operations.FetchedMail, str]:
        fetched = operations.read(node, caller, ids)
        return fetched, escape_controls(for_person(next(iter(fetched.messages))))

    fetched, text = await app.backend.store(load)
    heading = f"Message {message.id[:SHORT_ID]}"
    chosen = await app.push_screen_wait(ChoiceDialog(heading, Text(text), "Close", "Reply"))
    await app.backend.store(lambda _: fetched.mark_read())
    await app.read()
    if chosen == "Reply":
        await reply(app, message)


async def write(app: WorkspaceBase, to: str) -> None:
    caller = _person(app)

    async def submit(_: str, typed: dict[str, str]) -> str:
        draft = sending.Draft(to=typed["To"], subject=typed["Subject"] or None, body=typed["Text"])
        return _outcome(await app.backend.store(lambda n: sending.send_as(n, caller, draft)))

    await _ask(app, WritingDialog("Write mail", {"To": to, "Subject": ""}, ["Send"], submit))


async def reply(app: WorkspaceBase, message: MessageHeader) -> None:
    caller = _person(app)

    async def submit(button: str, typed: dict[str, str]) -> str:
        draft = replying.ReplyDraft(body=typed["Text"], all=button == _REPLY_TO_ALL)
        sent = await app.backend.store(lambda node: replying.reply(node, caller, message.id, draft))
        return _outcome(sent)

    buttons = ["Send", _REPLY_TO_ALL] if len(message.to) > 1 else ["Send"]
    heading = f"Reply to {message.sender}: {message.subject}"
    await _ask(app, WritingDialog(heading, {}, buttons, submit))


async def add_task(app: WorkspaceBase) -> None:
    caller = _person(app)

    async def submit(_: str, typed: dict[str, str]) -> str:
        new = Edit(
            title=typed["Title"],
            assignee=typed["For"].strip() or None,
            description=typed["Text"] or None,
        )
        task = await app.backend.store(lambda node: task_operations.add(node, caller, new))
        app.board.preselect("tasks", task.id)
        return " ".join([f"Added the task {task.id[:SHORT_ID]}.", *task.warnings])

    await _ask(app, WritingDialog("Add a task", {"Title": "", "For": ""}, ["Add"], submit))
