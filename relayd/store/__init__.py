"""This package keeps the node's log, and the tables that are derived from it."""
