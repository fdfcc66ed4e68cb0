"""This package runs a command for each message that arrives."""
