"""The daemon's jobs are supervised, and its reads do not wait for each other."""

import asyncio
import sys
import threading
from pathlib import Path

import pytest

from relayd.store.node import Node
from relayd_auth.errors import RelaydError
from relayd_sync.jobs import supervisor as jobs
from relayd_sync.jobs.report import read_job_failures
from relayd_sync.storage.async_store import READERS, AsyncStore
from relayd_sync.util.tasks import BackgroundTasks
from tests.support.patched import problems, restart_patched
from tests.support.processes import eventually

# A relayd whose wall clock is off by the seconds in the file $CLOCK_OFFSET.
_SHIFTED = """
import os, pathlib, time
real, offset = time.time, pathlib.Path(os.environ["CLOCK_OFFSET"])
time.time = lambda: real() + float(offset.read_text() or 0)
import relayd_cli.__main__
"""


def job_problems(machine):
    found = machine.json("status", code=None)["problems"]
    return [each["what"] for each in found if "job" in each["what"]]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


def test_a_failing_job_is_a_problem_until_it_recovers(solo):
    in_the_way = Path(solo.home / "rooms")
    solo.run("room", "create", "news")
    if in_the_way.exists():
        in_the_way.rename(solo.folder / "rooms")
    in_the_way.write_text("")
    solo.run("up")
    (problem,) = eventually(lambda: job_problems(solo), "the failure to be shown")
    assert "writing room files" in problem and str(in_the_way) in problem
    solo.send("alice", "bob", "mail goes on")

    in_the_way.unlink()
    eventually(lambda: not job_problems(solo), "the job to recover", timeout=60)
    assert list(in_the_way.glob("news-*.md"))


@pytest.mark.quick
def test_restarts_back_off_and_a_bug_stays_in_view(tmp_path, monkeypatch):
    report, pauses, sleep = str(tmp_path / "jobs.report"), [], asyncio.sleep
    errors = [RelaydError("No disk.", "Find one.")] * 7
    bugs = [KeyError("oops")]

    async def note_pause(seconds):
        if seconds >= jobs.FIRST_BACKOFF_S and asyncio.current_task().get_name() == "flaky":
            pauses.append(seconds)
        await sleep(min(seconds, 0.005))

    async def fail_from(remaining):
        if remaining:
            raise remaining.pop()

    async def run():
        supervisor = jobs.JobSupervisor(report)
        supervisor.start("flaky", lambda: fail_from(errors)).set_name("flaky")
        supervisor.start("buggy", lambda: fail_from(bugs))
        BackgroundTasks(supervisor.report_one_off).start(fail_from([ValueError("once")]))
        await until(lambda: "flaky" in read_job_failures(report))
        await until(lambda: not errors and "flaky" not in read_job_failures(report))
        await supervisor.stop(1)

    monkeypatch.setattr(asyncio, "sleep", note_pause)
    asyncio.run(run())
    assert pauses == [1, 2, 4, 8, 16, 30, 30]
    shown = read_job_failures(report)
    assert shown["buggy"].recovered and "oops" in shown["buggy"].cause
    assert "once" in shown["serving a request"].cause


@pytest.mark.quick
def test_slow_reads_do_not_hold_up_another(solo):
    async def run():
        store, release = (
            AsyncStore(lambda: Node.open(solo.home), solo.home.bells),
            threading.Event(),
        )
        slow = [
            asyncio.create_task(store.read(lambda _: release.wait())) for _ in range(READERS - 1)
        ]
        await asyncio.sleep(0)
        try:
            async with asyncio.timeout(30):
                assert await store.read(lambda node: node.name) == "solo"
            assert not any(each.done() for each in slow)
        finally:
            release.set()
            await asyncio.gather(*slow)
            store.close()

    asyncio.run(run())


def test_periodic_jobs_go_on_when_the_clock_steps(solo):
    offset, backups = solo.folder / "offset", Path(solo.home / "backups")
    offset.write_text("0")
    Path(solo.home.config).write_text("[backup]\nevery = '1s'\nkeep = 50\n")
    solo.spawn([sys.executable, "-c", _SHIFTED, "daemon"], env={"CLOCK_OFFSET": str(offset)})
    for step_s in (0, -3600, 30 * 86400):
        offset.write_text(str(step_s))
        made = set(backups.glob("*.relayd"))
        solo.send("alice", "bob", f"after a step of {step_s} s")
        eventually(lambda made=made: set(backups.glob("*.relayd")) - made, "the next backup")


def test_a_bug_in_a_link_is_a_problem(fleet):
    _, laptop = fleet.line(server="builder", laptop="alice")
    restart_patched(
        laptop, "import relayd_sync.links.follower as f; f.Follower._on_frame = lambda *_: 1 / 0"
    )
    (problem,) = eventually(lambda: problems(laptop))
    assert "running a link" in problem and "ZeroDivisionError" in problem


def test_a_bug_in_serving_a_command_is_a_problem(solo):
    restart_patched(solo, "import relayd_cli.ipc.send as s; s._send = lambda *_: 1 / 0")
    solo.send("alice", "bob", "the command stores this itself")
    (problem,) = eventually(lambda: problems(solo))
    assert "serving a request" in problem and "ZeroDivisionError" in problem
