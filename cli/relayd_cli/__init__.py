"""The `relayd` command, and the wiring of the daemon."""
