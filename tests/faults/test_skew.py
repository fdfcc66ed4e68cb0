"""A wrong clock is a problem in status, past a hub too, until it is set."""

from tests.support.patched import problems, restart_patched
from tests.support.processes import eventually


def test_a_wrong_clock_is_named_until_it_is_right(fleet):
    near, hub, far = fleet.line(near="alice", hub="bob", far="carol")
    wrong = far.folder / "wrong"
    wrong.touch()
    restart_patched(
        far,
        "import os, time; real = time.time\n"
        f"time.time = lambda: real() + 365 * 86400 * os.path.exists({str(wrong)!r})",
    )
    ahead = ["The clock of far is 365 days ahead of this node's."]
    eventually(lambda: problems(near) == problems(hub) == ahead, "the others to name it")
    own = ["The clock of this node, far, is 365 days ahead of the clocks of hub, near."]
    eventually(lambda: problems(far) == own, "it to name itself")
    wrong.unlink()
    eventually(lambda: not any(map(problems, (near, hub, far))), "the problem to clear")
