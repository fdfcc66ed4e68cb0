import click


@click.command("demo")
def demo_command() -> None:
    """Watch mail cross three temporary nodes, and survive an outage.

    The nodes are real and linked by SSH on loopback. Your own node is not touched, and nothing is
    left behind. Exits with 1 if any mail did not arrive.
    """
    from relayd_cli.demo.story import run_demo

    run_demo()
