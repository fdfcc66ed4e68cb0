"""This package serves `command.sock`, where commands ask the daemon to do their work."""
