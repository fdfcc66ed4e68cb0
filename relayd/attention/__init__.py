"""This package finds what waits for a person. `relayd.status.attention` makes one list of it."""
