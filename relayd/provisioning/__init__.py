"""This package adds a machine over SSH, and makes it a working server."""
