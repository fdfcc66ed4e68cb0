from pathlib import Path

from relayd.seats.exits import recorded_exits
from tests.support.processes import eventually

# Ending just after its terminal has closed is when tmux misses a program's end.
_LEAVES = "trap 'trap \\\"\\\" HUP; exec <&- >&- 2>&-; exit 3' TERM; echo ready; read -r _"


def test_a_pane_closes_and_its_exit_is_noted_though_tmux_missed_it(solo):
    solo.run("team", "create", "shop", "--project", solo.folder)
    Path(solo.home.config).write_text(f'[agent.leaver]\nargv = ["bash", "-c", "{_LEAVES}"]\n')
    solo.as_person("spawn", "leaver", "--name", "bob")
    eventually(lambda: "ready" in solo.as_person("peek", "bob").out)
    assert solo.as_person("stop", "bob", "--json").json()["pane_gone"] is True
    assert [each.status for each in recorded_exits(solo.home).values()] == [3]
