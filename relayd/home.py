"""Programs that use the Python client may import `Home` from here, as in release 0.1."""

from relayd.common.home import Home

__all__ = ["Home"]
