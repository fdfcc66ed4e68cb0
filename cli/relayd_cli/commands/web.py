import os
import sys

import click

from relayd.text import counted
from relayd_cli.options import json_option
from relayd_cli.output import remark, result
from relayd_cli.resident.remote_call import call_daemon


@click.command("web")
@click.option("--print-url", is_flag=True, help="Print the link, and open no browser.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="Serve on this loopback port from now on. By default the last one, or any that is free.",
)
@click.option("--logout", is_flag=True, help="Log out every browser instead.")
@json_option
def web_command(print_url: bool, port: int | None, logout: bool, as_json: bool) -> None:
    """Open this node's pages with a one-time login link. Only a person can."""
    if logout:
        ended = call_daemon("web-logout", {}, int)
        result(as_json, {"ended": ended}, f"Logged out {counted(ended, 'browser')}.")
        return
    link = call_daemon("web-link", {"port": port}, str)
    result(as_json, {"url": link}, link)
    if not (print_url or as_json or _open(link)):
        used = link.split("/")[2].partition(":")[2]
        remark(
            "Open that link within five minutes; it works once. From another machine, first run: "
            f"ssh -N -L {used}:127.0.0.1:{used} THIS-MACHINE"
        )


def _open(link: str) -> bool:
    import webbrowser

    # With no display it would start a text browser, which would spend the link.
    shown = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    at_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return (shown or at_a_mac) and webbrowser.open(link)
