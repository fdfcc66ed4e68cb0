import click
import pytest

from relayd_cli.root import root


def leaves(command):
    if not isinstance(command, click.Group):
        return [command]
    context = click.Context(command)
    below = (command.get_command(context, name) for name in command.list_commands(context))
    return [leaf for each in below for leaf in leaves(each)]


@pytest.mark.quick
def test_every_command_takes_team_and_as_once():
    for command in leaves(root):
        flags = [flag for param in command.params for flag in param.opts]
        assert (flags.count("--team"), flags.count("--as")) == (1, 1), command.name


def test_they_change_nothing_where_they_have_no_meaning(fleet):
    solo, shared = fleet.machine("solo"), ("--team", "other", "--as", "alice")
    solo.run("team", "create", "shop", *shared)
    assert [team["name"] for team in solo.json("team", "list", *shared)] == ["shop"]
