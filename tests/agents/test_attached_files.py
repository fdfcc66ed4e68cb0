"""The real Gemini CLI, whose tools refuse files that Git ignores, reads an attachment unasked."""

import re
import subprocess

import pytest

from tests.support.model import call
from tests.support.processes import eventually
from tests.support.profiles.gemini import GeminiProfile


def read_file(results):
    return call("read_file", file_path=re.search(r"is at (/\S+build\.log)", results[0])[1])


@pytest.mark.long
def test_it_reads_a_file_and_sends_one_back(desks):
    (desk,) = desks("box", profile=GeminiProfile())
    machine, model = desk.machine, desk.model
    subprocess.run(["git", "init", "-q", desk.project], env=machine.env, check=True)
    desk.write("build.log", "the linker ran out of teapots\n")
    (desk.project / "fix.txt").write_text("more teapots")
    answer = call("send", to="script", body="Fixed", attach=["fix.txt"])
    model.on("Mail from script", call("inbox"), read_file, answer)
    desk.start("gemini")
    desk.await_seat("gemini", presence="idle")
    machine.send("script", "gemini", "It fails", "--attach", "build.log")
    eventually(lambda: "Fixed" in machine.bodies(), "its answer", 60)
    assert model.said("out of teapots", "result")
    sent = machine.json("history")[-1]["id"]
    assert machine.run("file", "get", sent, "-o", "-").out == "more teapots"
