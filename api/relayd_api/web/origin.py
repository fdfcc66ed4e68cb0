"""An origin is the HTTPS address at which the user's own proxy serves the pages."""

import re

from relayd_auth.errors import BadInput

_ORIGIN = re.compile(r"https://([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")


def parse_origin(text: str) -> str:
    """Return the origin as a browser writes it."""
    found = _ORIGIN.fullmatch(text.strip().lower())
    if not found or not 0 < (port := int(found[2] or 443)) < 65536:
        raise BadInput(
            f"{text!r} is not an HTTPS origin.",
            "Give https://HOST or https://HOST:PORT, in ASCII and with no path, or `off`.",
        )
    return f"https://{found[1]}" + ("" if port == 443 else f":{port}")


def is_host_of(origin: str, host: str) -> bool:
    """A proxy may leave the port out of `Host`, as nginx's `$host` does."""
    found = _ORIGIN.fullmatch(origin)
    return found is not None and host.lower() in (found[1], f"{found[1]}:{found[2] or 443}")
