"""The Python client."""

import httpx
import msgspec

from relayd.home import Home
from relayd.status.model import Synced
from relayd_auth.errors import error_for_status
from relayd_sync.sockets import short_path


class Client:
    def __init__(self, home: Home) -> None:
        self._home = home

    def sync(self, timeout: float) -> Synced:
        with short_path(self._home.api_socket) as path:
            http = httpx.Client(transport=httpx.HTTPTransport(uds=path), timeout=None)
            response = http.post("http://relayd/v1/sync", json={"timeout": timeout})
        if response.is_error:
            raise error_for_status(response.status_code)(response.json()["detail"])
        return msgspec.json.decode(response.content, type=Synced)
