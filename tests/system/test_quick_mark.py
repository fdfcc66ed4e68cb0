"""A test marked `quick` cannot come to need a system program."""

import shutil
import subprocess

import pytest

from tests.support.processes import program, unavailable

pytestmark = pytest.mark.quick


def test_programs_are_hidden_from_the_test_and_its_machines(fleet):
    assert shutil.which("ls") is None
    assert fleet.machine("new", init=False).spawn(["ls"]).finish().code == 127


def test_asking_for_a_program_fails_and_never_skips(fleet):
    for attempt in (
        lambda: program("git"),
        lambda: unavailable("git is missing"),
        lambda: subprocess.run(["/bin/ls"]),
        lambda: fleet.machine("new", init=False).spawn(["/bin/ls"]),
    ):
        with pytest.raises(pytest.fail.Exception, match="only Python"):
            attempt()
