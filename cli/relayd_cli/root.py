"""This module holds the table of commands.

A command's module is imported only when that command is used.
"""

import gc
import os
import sys
from importlib import import_module

import click

import relayd

# Heading in --help, then module, then the commands that it defines.
COMMANDS = {
    "Mail": {
        "send": ["send", "reply", "retract"],
        "erase": ["erase"],
        "inbox": ["inbox", "read", "ack", "wait"],
        "history": ["watch", "history", "thread", "receipts"],
        "file": ["file"],
        "room": ["room"],
        "schedule": ["schedule"],
        "search": ["search"],
        "mcp": ["mcp"],
        "seat": ["seat"],
        "export": ["export"],
        "importing": ["import"],
    },
    "Work": {
        "task": ["task"],
        "worktree": ["worktree"],
    },
    "Agents": {
        "setup": ["setup"],
        "agent": ["whoami", "run", "wake"],
        "work": ["work"],
        "workspace": ["attach", "arrange"],
    },
    "Control": {
        "control": ["peek", "poke", "spawn", "stop", "agents", "launch"],
        "policy": ["policy"],
        "approvals": ["approvals", "approve", "deny", "answer"],
        "audit": ["audit"],
    },
    "Machines and teams": {
        "status": ["status"],
        "report": ["report"],
        "attention": ["attention"],
        "notify": ["notify"],
        "web": ["web"],
        "team": ["team"],
        "project": ["project"],
        "peer": ["peer"],
        "sync": ["sync"],
        "pair": ["pair"],
        "upgrade": ["upgrade-step"],
    },
    "This node": {
        "node": ["init", "node", "up", "down", "daemon", "tunnel"],
        "doctor": ["doctor"],
        "service": ["service"],
        "maintenance": ["backup", "restore", "verify", "rebuild"],
        "key": ["key"],
        "uninstall": ["uninstall"],
        "demo": ["demo"],
        "completion": ["completion"],
    },
}
_MODULES = {
    name: module for group in COMMANDS.values() for module, names in group.items() for name in names
}


def _accept_team_and_seat(command: click.Command) -> None:
    """Even where they change nothing, so that a script can pass the same options to every one."""
    if isinstance(command, click.Group):
        for each in command.commands.values():
            _accept_team_and_seat(each)
        return
    for flag in ("--team", "--as"):
        if not any(flag in param.opts for param in command.params):
            name = f"unused_{flag[2:]}"
            command.params.append(click.Option([flag, name], hidden=True, expose_value=False))


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"relayd_cli.commands.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
        _accept_team_and_seat(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            from relayd.common.names import suggest

            ctx.fail(f"No such command {args[0]!r}. {suggest(args[0], _MODULES)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in COMMANDS.items():
            commands = {n: self.get_command(ctx, n) for names in modules.values() for n in names}
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (name.ljust(10), command.get_short_help_str(formatter.width - 16))
                        for name, command in commands.items()
                        if command and not command.hidden
                    ]
                )


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(relayd.__version__, prog_name="relayd", message="%(prog)s %(version)s")
def root() -> None:
    """Mail for coding agents, across every machine that you can SSH into.

    \b
      relayd team create shop
      relayd peer add me@server
      relayd seat add builder
      relayd send builder "Please run the tests"

    With no command, at a terminal, this opens the workspace.

    State lives in $RELAYD_HOME, by default ~/.relayd. Exit codes: 0 done, 1 failed, 2 wrong usage
    or input, 3 not found, 4 refused, 5 timed out.
    """
    gc.freeze()
    gc.enable()


def run() -> int:
    if not sys.argv[1:] and "_RELAYD_COMPLETE" not in os.environ:
        from relayd_cli.workspace.startup import open_workspace

        if (code := open_workspace()) is not None:
            return code
    try:
        return root.main(prog_name="relayd", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
