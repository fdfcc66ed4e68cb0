"""Keeps system programs from the tests marked `quick`, which must pass with Python alone.

The programs are hidden from PATH, so a test that needs one fails on every machine, and not only on
one that lacks it. Starting one by its full path fails too.
"""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

_PYTHON_FOLDER = Path(sys.executable).parent
# Test processes are started through these, which Linux and macOS always have.
_LAUNCHERS = ("/bin/bash", "/bin/sh", "/usr/bin/env")
# Python's own ctypes runs this to find a library, and does without if it is missing.
_ALLOWED = (*_LAUNCHERS, "/sbin/ldconfig")
_hidden = False


@contextmanager
def only_python():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(_PYTHON_FOLDER))
        patch.setattr(sys.modules[__name__], "_hidden", True)
        yield


def system_path():
    """The folders in which a test machine finds system programs."""
    return str(_PYTHON_FOLDER) if _hidden else "/usr/local/bin:/usr/bin:/bin:/opt/homebrew/bin"


def refuse_if_quick(why):
    if _hidden:
        pytest.fail(f"A quick test may need only Python, but {why}. Remove its `quick` mark.")


def check_program(name):
    """Fail a quick test that starts anything but Python, relayd or a program that it wrote."""
    path = Path(os.fsdecode(name))
    if _hidden and path.is_absolute() and str(path) not in _ALLOWED:
        scratch = Path(tempfile.gettempdir())
        if not any(map(path.is_relative_to, (_PYTHON_FOLDER, scratch, scratch.resolve()))):
            refuse_if_quick(f"this one starts {path}")


def _audit(event, arguments):
    if event == "subprocess.Popen":
        check_program(arguments[0])


sys.addaudithook(_audit)
