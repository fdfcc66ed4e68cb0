"""This module turns the paths of `--attach` into uploads."""

import os
from collections.abc import Sequence

from relayd.files.uploads import upload_paths
from relayd.store.node import Node
from relayd.system.paths import is_inside


def upload(node: Node, paths: Sequence[str]) -> list[str]:
    worktrees = os.path.realpath(node.home.worktrees)
    for path in map(os.path.realpath, paths):
        if is_inside(os.path.dirname(path), worktrees) and os.path.isfile(path):
            from relayd.tasks.checkouts import is_checkout
            from relayd.tasks.copied_files import require_no_copies

            if is_checkout(folder := os.path.dirname(path)):
                require_no_copies(folder, [path])
    return upload_paths(node, paths)
