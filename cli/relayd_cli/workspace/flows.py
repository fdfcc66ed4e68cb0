"""This module carries out what each key does, from its question to its result."""

import asyncio
import os

from rich.text import Text

from relayd.common.home import Home
from relayd.common.names import parse_name
from relayd.common.text import escape_controls
from relayd.control import prepare_launch
from relayd.control.actions import AnyAction, ControlRequest, Poke, Spawn, Stop
from relayd.control.approvals import Approval
from relayd.control.definitions import list_definitions
from relayd.daemon import lifecycle
from relayd.daemon.process import relayd_command
from relayd.setup.apply import apply_plan
from relayd.setup.operations import decline_setup, setup_to_offer
from relayd.setup.targets import all_targets
from relayd.status.model import SeatStatus
from relayd.tasks.views import Detail
from relayd.teams.directory import projects
from relayd_auth.errors import RelaydError
from relayd_cli.workspace.base import WorkspaceBase
from relayd_cli.workspace.dialogs import ChoiceDialog, LaunchDialog, TextDialog, describe_error
from relayd_cli.workspace.foreground import run_in_foreground
from relayd_cli.workspace.rows import BoardRow


async def welcome(app: WorkspaceBase) -> None:
    try:
        await _offer_setup(app)
    except RelaydError as error:
        app.show_message(describe_error(error), failed=True)
    if not await app.backend.store(projects) and not app.look.lists.get("seats"):
        await launch(app, None)


async def _offer_setup(app: WorkspaceBase) -> None:
    if (plan := await app.backend.store(setup_to_offer)) is None:
        return
    text = Text("This gives your agents relayd's mail tools and hooks, and pre-approves only ")
    text.append("the mail tools. `relayd setup --remove` undoes it.\n")
    for harness in dict.fromkeys(step.harness for step in plan.changes):
        text.append(f"\n{all_targets()[harness].title}", "bold")
        for step in (each for each in plan.changes if each.harness == harness):
            path = str(step.path).replace(os.path.expanduser("~/"), "~/", 1)
            text.append(escape_controls(f"\n  {step.action} {path}")).append(
                f" {', '.join(step.what)}", "dim"
            )
    asking = ChoiceDialog("Set up your agents?", text, "Later", "Apply", "No, and do not ask again")
    match await app.push_screen_wait(asking):
        case "Apply":
            await asyncio.to_thread(apply_plan, app.backend.home, plan)
            app.show_message("Set up. Agents that are running get it when they restart.")
        case "No, and do not ask again":
            await app.backend.store(decline_setup)


async def launch(app: WorkspaceBase, task: Detail | None) -> None:
    async def start(choice: prepare_launch.LaunchChoice) -> str:
        team, root = await app.backend.store(
            lambda node: prepare_launch.prepare_project(node, choice, app.cwd)
        )
        spawn = Spawn(
            agent=choice.agent,
            project=root,
            task=task.id if task else None,
            worktree=choice.worktree,
            prompt=choice.prompt,
            model=choice.model,
            resume=choice.resume,
        )
        seat = parse_name(choice.seat, "seat")
        done = await app.backend.control(team, ControlRequest(seat, spawn), app.show_message)
        if done.waiting_for:
            app.show_message(f"{seat} waits for an answer in its pane.")
        app.team = team
        return seat

    defined = await asyncio.to_thread(list_definitions, Home.from_environment())
    offer = await app.backend.store(
        lambda node: prepare_launch.launch_defaults(node, app.look.team, app.cwd, defined)
    )
    if not app.look.daemon_is_up:
        await start_daemon(app)
    if seat := await app.push_screen_wait(LaunchDialog(offer, task.title if task else None, start)):
        await app.read()
        app.board.preselect("seats", seat)
        app.action_page("seats")


async def start_daemon(app: WorkspaceBase) -> None:
    await app.backend.store(lifecycle.start)


async def poke(app: WorkspaceBase, seat: SeatStatus) -> None:
    text: str | None = ""
    question = "It goes into the agent's input, stamped with your name."
    while text := await app.push_screen_wait(TextDialog(f"Poke {seat.name}", question, text or "")):
        try:
            return await _send_control(app, seat, Poke(text=text))
        except RelaydError as error:  # asked again, so that the text is not lost
            question = describe_error(error)
    return None


async def stop(app: WorkspaceBase, seat: SeatStatus) -> None:
    text = Text(f"This ends the agent in {seat.name}. The seat and its mail stay.")
    answer = await app.push_screen_wait(ChoiceDialog("Stop it?", text, "Cancel", "Stop", "Kill"))
    if answer in ("Stop", "Kill"):
        await _send_control(app, seat, Stop(force=answer == "Kill"))


async def _send_control(app: WorkspaceBase, seat: SeatStatus, action: AnyAction) -> None:
    assert app.look.team
    app.show_message(
        str(
            await app.backend.control(
                app.look.team, ControlRequest(seat.name, action), app.show_message
            )
        )
    )


async def approve(app: WorkspaceBase, request: BoardRow) -> None:
    """The answer is for the request that was shown, whatever the list has become since."""
    held = request.subject
    assert isinstance(held, Approval)
    if held.kind == "question":
        if text := await app.push_screen_wait(TextDialog("Answer", request.detail.plain)):
            await app.backend.answer(held, "answer", text)
            app.show_message(f"Answered {request.key}.")
        return
    asking = ChoiceDialog(f"Approve {request.key}?", request.detail, "Cancel", "Approve")
    if await app.push_screen_wait(asking) == "Approve":
        await app.backend.answer(held, "allow")
        app.show_message(f"Approved {request.key}.")


async def deny(app: WorkspaceBase, request: BoardRow) -> None:
    held = request.subject
    assert isinstance(held, Approval)
    choices = ("Cancel", "Deny", "Deny with a reason")
    chosen = await app.push_screen_wait(ChoiceDialog(f"Deny {held.id}?", request.detail, *choices))
    reason = "" if chosen == "Deny" else None
    if chosen == "Deny with a reason":
        reason = await app.push_screen_wait(TextDialog(f"Deny {held.id}", "Say why."))
    if reason is not None:
        await app.backend.answer(held, "deny", reason)
        app.show_message(f"Denied {request.key}.")


async def attach(app: WorkspaceBase, seat: SeatStatus) -> None:
    login = []
    if seat.node not in app.look.near:
        question = f"This machine has no SSH link to {seat.node}. Give USER@HOST for ssh."
        if not (destination := await app.push_screen_wait(TextDialog("Attach over SSH", question))):
            return
        login = [f"--ssh={destination}"]
    _run_suspended(app, "attach", *login, "--", seat.name)


async def arrange(app: WorkspaceBase) -> None:
    _run_suspended(app, "arrange")


def _run_suspended(app: WorkspaceBase, command: str, *arguments: str) -> None:
    """This blocks the event loop on purpose: nothing may draw, or peek, meanwhile."""
    assert app.look.team
    with app.suspend():
        run_in_foreground(
            relayd_command(command, "--hold", "--team", app.look.team.hex(), *arguments)
        )
