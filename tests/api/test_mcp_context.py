"""What the tool list costs an agent, and that its answers reach it whole."""

import asyncio
import json
import random
import re
from pathlib import Path

import pytest
from mcp import types

import relayd.setup
from relayd.harness_api.installation import MAIL_TOOLS, TASK_TOOLS, TOOL_GROUPS
from relayd_api.mcp import listing
from relayd_api.mcp.long_answers import LongAnswers
from relayd_api.mcp.page_size import PageSize
from relayd_api.mcp.results import ToolResult
from relayd_api.mcp.server import SHORT_INSTRUCTIONS
from relayd_api.mcp.tools import TOOLS
from tests.api.test_mcp import agent, anyio_backend, first_id, harness  # noqa: F401

COMPACT = ["--compact"]


def cost(tools):
    """As the most wordy harness sends them; bench/context.py measures the real ones."""
    skill = Path(relayd.setup.__file__).with_name("SKILL.md").read_text()
    listed = re.search("description: (.*)", skill)[1]
    functions = [
        {"type": "function", "name": tool.name, "description": tool.description, "strict": False}
        | {"parameters": tool.input_schema}
        for tool in tools
    ]
    server = {"type": "namespace", "name": "mcp__relayd", "description": SHORT_INSTRUCTIONS}
    sent = json.dumps(server | {"tools": functions}, separators=(",", ":"))
    return len(f"{sent}- relayd: {listed} (file: /home/someone/.codex/skills/relayd/SKILL.md)")


async def names(caller):
    return {tool.name for tool in (await caller.client.list_tools()).tools}


@pytest.mark.quick
def test_the_lists_stay_small_and_groups_follow_permissions():
    assert cost(listing.compact_list()) <= 8000
    for final, padded in ((False, False), (False, True), (True, False)):
        assert cost(listing.unseated_list(is_final=final, is_padded=padded)) <= 1000
    assert sorted(name for members in TOOL_GROUPS.values() for name in members) == sorted(TOOLS)
    for approved in (MAIL_TOOLS, TASK_TOOLS):
        assert all({*members} <= {*approved} for g, members in TOOL_GROUPS.items() if g in approved)
    assert not {"control", "claim", "spawn", "peek"} & {*MAIL_TOOLS, *TASK_TOOLS}
    assert {n for n in MAIL_TOOLS if n.startswith("task")} == {"task_list", "task_show"}


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(5))
def test_any_answer_comes_whole_and_quoted_in_parts_that_fit(seed):
    chance, size, answers = random.Random(seed), PageSize(2000, 40), LongAnswers()
    lengths = [chance.choice([0] * 30 + [50, 3000]) for _ in range(300)]
    text = "\n".join("> " + "".join(chance.choices('a"é😀', k=n)) for n in lengths)
    parts = [answers.first_part(ToolResult(text, print), size)]
    while more := re.search(r'\nThis answer goes on.*id="(\w+)"\.$', parts[-1].text):
        assert size.holds(parts[-1].text) and not parts[-1].once_written
        parts[-1] = ToolResult(parts[-1].text[: more.start()])
        parts.append(answers.first_part(answers.rest(more[1]), size))
    lines = [line for part in parts for line in part.text.splitlines()]
    assert parts[-1].once_written is print and all(line.startswith(">") for line in lines)
    assert re.sub("[> ]", "", "".join(lines)) == re.sub("[> \n]", "", text)


@pytest.mark.anyio
async def test_a_group_runs_its_own_tools_and_no_others(solo):
    async with agent(solo, "alice", flags=COMPACT) as alice, agent(solo, "bob") as plain:
        assert await names(plain) == set(TOOLS) - {"help"}
        assert "task_add" not in await names(alice)
        task = first_id(await alice("tasks", tool="task_add", arguments={"title": "Fix it"}))
        assert "Fix it" in await alice("mail", tool="task_show", arguments=json.dumps({"id": task}))
        assert "Fix it" in await alice("task_show", id=task)
        assert '"not_after"' in await alice("mail", tool="help", arguments={"tool": "task_update"})
        everything = await alice("mail", tool="help")
        assert all(f"\n{name}(" in everything for name in TOOLS)
        assert "through `tasks`" in await alice("mail", fails=True, tool="task_next")
        assert "through `control`" in await alice("tasks", fails=True, tool="stop")
        assert "no tool" in await alice("mail", fails=True, tool="control")
        assert "room_read" in await alice("mail", fails=True, tool="thread", arguments="[")
        assert "takes: skip, id" in await alice("mail", fails=True, tool="thread")


@pytest.mark.anyio
async def test_the_list_grows_with_a_seat_even_across_a_restart(solo):
    changed = asyncio.Event()

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            changed.set()

    for name, restarts in (("one", False), ("two", True)):
        how = {"command": harness(solo, "opencode"), "message_handler": on_message}
        async with agent(solo, flags=COMPACT, **how) as opencode:
            assert await names(opencode) == {"mail", "claim"}
            changed.clear()
            if restarts:
                solo.run("down")
            await opencode("claim", name=name)
            await asyncio.wait_for(changed.wait(), 20)
            assert {"inbox", "tasks", "control"} < await names(opencode)
    async with agent(solo, flags=COMPACT, command=harness(solo, "codex")) as codex:
        assert await names(codex) == set(TOOL_GROUPS)
        await codex("control", tool="claim", arguments={"name": "three"})
        solo.send("alice", "three", "hello")
        assert "> hello" in await codex("mail", tool="inbox")


@pytest.mark.anyio
async def test_a_task_with_wide_lines_fits_a_small_page_and_a_wait_reports_progress(solo):
    async with agent(solo, "alice", command=harness(solo, "codex")) as alice:
        task = first_id(await alice("task_add", title="t", description="😀" * 6000))
        pages = [await alice("task_show", id=task)]
        while more := re.search(r"skip=(\d+)", pages[-1]):
            pages.append(await alice("task_show", id=task, skip=more[1]))
        assert "".join(pages).count("😀") == 6000
        assert max(len(page.encode()) for page in pages) <= 9000

        steps = []

        async def on_progress(progress, total, message):
            steps.append(progress)
            if len(steps) == 2:
                await alice("send", to="alice", body="enough")

        waited = await alice.client.call_tool("wait", {}, progress_callback=on_progress)
        assert "1 unread" in waited.content[0].text and steps[:2] == [1, 2]
