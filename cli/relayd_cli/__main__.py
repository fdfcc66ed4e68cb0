"""This module lets `python -m relayd_cli` run the command."""

from relayd_cli.entry import main

main()
