import click


@click.command("mcp")
def mcp_command() -> None:
    """Serve the mail tools to an agent, over MCP on stdin and stdout.

    An agent's harness runs this. It starts the daemon if that is down, and outlives its restarts.
    """
    from relayd_cli.resident.mcp_pipe import run_pipe

    run_pipe()
