"""What `status` and `doctor` say of a link from its first failure on."""

import pytest

from relayd_sync.transport.dials import Dial, save_dial, saved_dials
from tests.support.patched import problems, restart_patched
from tests.support.processes import eventually


@pytest.mark.parametrize(
    ("said", "step"),
    [
        ("ssh: connect to host server port 2222: Connection refused", "on that port"),
        ("ssh: Could not resolve hostname sevrer: Name or service not known", "spelling"),
    ],
)
def test_the_step_is_given_before_the_link_is_a_problem(fleet, said, step):
    _, laptop = fleet.line(server="builder", laptop="alice")
    with laptop.open() as node:
        (dial,) = saved_dials(node)
        save_dial(node, Dial(dial.peer, via=("sh", "-c", 'echo "$0" >&2; exit 255', said)))
    restart_patched(
        laptop, "import relayd_sync.transport.failures as f; f._is_on_a_network = lambda: True"
    )
    eventually(lambda: step in laptop.run("status").out)
    assert step in laptop.run("doctor").out
    assert problems(laptop) == []


def test_a_bug_in_dialling_is_a_problem(fleet):
    _, laptop = fleet.line(server="builder", laptop="alice")
    restart_patched(laptop, "import relayd_sync.links.dialer as d; d.Carrier = lambda *_: 1 / 0")
    (problem,) = eventually(lambda: problems(laptop))
    assert "ZeroDivisionError" in problem
