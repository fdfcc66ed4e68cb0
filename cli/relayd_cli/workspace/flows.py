"""What each key does, from its question to its result."""

import asyncio
import os
from typing import TYPE_CHECKING

from rich.text import Text

from relayd.control.actions import AnyAction, Order, Poke, Spawn, Stop
from relayd.daemon import lifecycle
from relayd.daemon.process import own_command
from relayd.names import parse_name
from relayd.status.model import SeatStatus
from relayd.tasks.views import Detail
from relayd.teams.directory import projects
from relayd.text import inert
from relayd_auth.errors import RelaydError
from relayd_cli.setup.applying import carry_out
from relayd_cli.setup.harnesses import TITLES
from relayd_cli.workspace import launching
from relayd_cli.workspace.dialogs import Ask, Choose, Launch, in_words
from relayd_cli.workspace.rows import Row
from relayd_cli.workspace.terminal import lend_terminal

if TYPE_CHECKING:
    from relayd_cli.workspace.app import Workspace


async def welcome(app: "Workspace") -> None:
    try:
        await _offer_setup(app)
    except RelaydError as error:
        app.tell(in_words(error), failed=True)
    if not await app.backend.store(projects) and not app.look.lists.get("seats"):
        await launch(app, None)


async def _offer_setup(app: "Workspace") -> None:
    if (plan := await app.backend.store(launching.setup_to_offer)) is None:
        return
    text = Text("This gives your agents relayd's mail tools and hooks, and pre-approves only ")
    text.append("the mail tools. `relayd setup --remove` takes it back.\n")
    for harness in dict.fromkeys(step.harness for step in plan.changes):
        text.append(f"\n{TITLES[harness]}", "bold")
        for step in (each for each in plan.changes if each.harness == harness):
            path = str(step.path).replace(os.path.expanduser("~/"), "~/", 1)
            text.append(inert(f"\n  {step.action} {path}")).append(
                f" {', '.join(step.what)}", "dim"
            )
    asking = Choose("Set up your agents?", text, "Later", "Apply", "No, and do not ask again")
    match await app.push_screen_wait(asking):
        case "Apply":
            await asyncio.to_thread(carry_out, app.backend.home, plan)
            app.tell("Set up. Agents that are running get it when they restart.")
        case "No, and do not ask again":
            await app.backend.store(launching.decline_setup)


async def launch(app: "Workspace", task: Detail | None) -> None:
    async def start(choice: launching.Choice) -> str:
        team, root = await app.backend.store(lambda node: launching.adopt(node, choice, app.cwd))
        spawn = Spawn(
            agent=choice.agent,
            project=root,
            task=task.id if task else None,
            worktree=choice.worktree,
        )
        seat = parse_name(choice.seat, "seat")
        await app.backend.control(team, Order(seat, spawn), app.tell)
        app.team = team
        return seat

    offer = await app.backend.store(lambda node: launching.offer(node, app.look.team, app.cwd))
    if not app.look.daemon_is_up:
        await start_daemon(app)
    if seat := await app.push_screen_wait(Launch(offer, task.title if task else None, start)):
        await app.read()
        app.board.aim_at("seats", seat)
        app.action_page("seats")


async def start_daemon(app: "Workspace") -> None:
    await app.backend.store(lifecycle.start)


async def poke(app: "Workspace", seat: SeatStatus) -> None:
    text: str | None = ""
    question = "It goes into the agent's input, stamped with your name."
    while text := await app.push_screen_wait(Ask(f"Poke {seat.name}", question, text or "")):
        try:
            return await _order(app, seat, Poke(text=text))
        except RelaydError as error:  # asked again, so that the text is not lost
            question = in_words(error)
    return None


async def stop(app: "Workspace", seat: SeatStatus) -> None:
    text = Text(f"This ends the agent in {seat.name}. The seat and its mail stay.")
    answer = await app.push_screen_wait(Choose("Stop it?", text, "Cancel", "Stop", "Kill"))
    if answer in ("Stop", "Kill"):
        await _order(app, seat, Stop(force=answer == "Kill"))


async def _order(app: "Workspace", seat: SeatStatus, action: AnyAction) -> None:
    assert app.look.team
    app.tell(str(await app.backend.control(app.look.team, Order(seat.name, action), app.tell)))


async def approve(app: "Workspace", request: Row) -> None:
    """The answer is for the request that was shown, whatever the list has become since."""
    asking = Choose(f"Approve {request.key}?", request.detail, "Cancel", "Approve")
    if await app.push_screen_wait(asking) == "Approve":
        await app.backend.answer(request.key, approved=True)
        app.tell(f"Approved {request.key}.")


async def deny(app: "Workspace", request: Row) -> None:
    asking = Choose(f"Deny {request.key}?", request.detail, "Cancel", "Deny")
    if await app.push_screen_wait(asking) == "Deny":
        await app.backend.answer(request.key, approved=False)
        app.tell(f"Denied {request.key}.")


async def attach(app: "Workspace", seat: SeatStatus) -> None:
    login = []
    if seat.node not in app.look.near:
        question = f"This machine has no SSH link to {seat.node}. Give USER@HOST for ssh."
        if not (destination := await app.push_screen_wait(Ask("Attach over SSH", question))):
            return
        login = [f"--ssh={destination}"]
    _step_aside(app, "attach", *login, "--", seat.name)


async def arrange(app: "Workspace") -> None:
    _step_aside(app, "arrange")


def _step_aside(app: "Workspace", command: str, *arguments: str) -> None:
    """This blocks the event loop on purpose: nothing may draw, or peek, meanwhile."""
    assert app.look.team
    with app.suspend():
        lend_terminal(own_command(command, "--hold", "--team", app.look.team.hex(), *arguments))
