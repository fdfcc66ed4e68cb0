"""This package holds the `relayd` command, and wires the daemon together."""
