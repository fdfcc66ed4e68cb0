"""This code, calling itself another release."""

import sys

OLD_VERSION = "0.0.1"
OLD_RELAYD = [
    sys.executable,
    "-c",
    f"import relayd; relayd.__version__ = {OLD_VERSION!r}; import relayd_cli.__main__",
]
