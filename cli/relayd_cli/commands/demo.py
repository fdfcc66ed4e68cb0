"""The `demo` command shows relayd at work on temporary nodes."""

import click


@click.command("demo")
@click.option(
    "--web", is_flag=True, help="Instead, keep a fleet up to explore in a browser, until Ctrl-C."
)
def demo_command(web: bool) -> None:
    """Watch mail cross three temporary nodes, and survive an outage.

    The nodes are real and linked by SSH on loopback. Your own node is not touched, and nothing is
    left behind. Exits with 1 if any mail did not arrive.
    """
    from relayd_cli.demo.walkthrough import run_demo
    from relayd_cli.demo.web_demo import run_web_demo

    (run_web_demo if web else run_demo)()
