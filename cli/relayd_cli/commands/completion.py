"""The `completion` command sets up completion in a shell."""

import click
from click.shell_completion import get_completion_class

from relayd_cli.output import print_line


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, seats and teams.

    \b
    bash, in ~/.bashrc:  eval "$(relayd completion bash)"
    zsh, in ~/.zshrc:    eval "$(relayd completion zsh)"
    fish:                relayd completion fish > ~/.config/fish/completions/relayd.fish
    """
    kind = get_completion_class(shell)
    assert kind
    print_line(kind(ctx.find_root().command, {}, "relayd", "_RELAYD_COMPLETE").source())
