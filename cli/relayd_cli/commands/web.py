"""The `web` command opens the pages in a browser."""

import io

import click

from relayd.common.text import pluralize
from relayd.system.desktop import has_display
from relayd_cli.daemon_calls import call_daemon
from relayd_cli.options import json_option
from relayd_cli.output import print_outcome, print_stderr, print_value


@click.command("web")
@click.option("--print-url", is_flag=True, help="Print the link, and open no browser.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="Serve on this loopback port from now on. By default the last one, or any that is free.",
)
@click.option(
    "--origin",
    metavar="https://HOST",
    help="Also serve behind your own HTTPS proxy at this address from now on, and show its link "
    "as a QR code. `off` ends that, and logs out the browsers that used it.",
)
@click.option("--logout", is_flag=True, help="Log out every browser instead.")
@json_option
def web_command(
    print_url: bool, port: int | None, origin: str | None, logout: bool, as_json: bool
) -> None:
    """Open this node's pages with a one-time login link. Only a person can."""
    if logout and origin:
        raise click.UsageError("Give --logout or --origin, not both.")
    if logout:
        ended = call_daemon("web-logout", {}, int)
        print_outcome(as_json, {"ended": ended}, f"Logged out {pluralize(ended, 'browser')}.")
        return
    if origin and origin.lower() == "off":
        was = call_daemon("web-origin-off", {}, str) or None
        print_outcome(as_json, {"was": was}, "The pages now answer only on this machine.")
        return
    link, used = call_daemon("web-link", {"port": port, "origin": origin}, tuple[str, int])
    print_value(as_json, {"url": link, "port": used}, link)
    if print_url or as_json:
        return
    if origin:
        click.echo(_qr_code(link), err=True)
        print_stderr(
            "Scan that within five minutes; it works once. Point your proxy at "
            f"http://127.0.0.1:{used}, for example with: tailscale serve --bg {used}"
        )
    elif not _open(link):
        print_stderr(
            "Open that link within five minutes; it works once. From another machine, first run: "
            f"ssh -N -L {used}:127.0.0.1:{used} THIS-MACHINE"
        )


def _qr_code(link: str) -> str:
    import segno

    segno.make_qr(link).terminal(drawn := io.StringIO(), compact=True)
    # The blocks are the light parts, whatever the terminal's own colours are.
    lines = drawn.getvalue().splitlines()
    return "\n".join(click.style(line, fg="bright_white", bg="black") for line in lines)


def _open(link: str) -> bool:
    import webbrowser

    # With no display it would start a text browser, which would spend the link.
    return has_display() and webbrowser.open(link)
