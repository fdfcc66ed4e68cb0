"""The `mcp` command serves relayd's tools to an agent."""

import click


@click.command("mcp")
@click.option(
    "--compact",
    is_flag=True,
    help="List rarer tools in groups, and almost none to an agent with no seat.",
)
def mcp_command(compact: bool) -> None:
    """Serve the mail tools to an agent, over MCP on stdin and stdout.

    An agent's harness runs this. It starts the daemon if that is down, and outlives its restarts.
    """
    from relayd_cli.ipc.mcp_pipe import run_pipe

    run_pipe(compact)
