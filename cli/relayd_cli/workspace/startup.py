"""This module handles `relayd` with no arguments."""

import gc
import os
from contextlib import closing

from relayd.daemon import lifecycle
from relayd.seats.caller import is_person
from relayd_cli.options import open_node, this_caller


def open_workspace() -> int | None:
    """The exit code, or None if no person is at a terminal that can show it."""
    if not (os.isatty(0) and os.isatty(1) and os.isatty(2)) or os.environ.get("TERM") == "dumb":
        return None
    caller = this_caller(os.environ.get("RELAYD_TEAM"))
    with closing(open_node()) as node:
        if not is_person(node, caller):
            return None
        from relayd_cli.workspace.app import WorkspaceApp
        from relayd_cli.workspace.view_state import initial_team

        team = initial_team(node, caller)
        lifecycle.start(node)
    gc.enable()
    app = WorkspaceApp(node.home, team, caller.cwd or os.path.expanduser("~"))
    app.run()
    return app.return_code or 0
