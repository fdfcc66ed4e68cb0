"""This package reaches a peer, and sets up the SSH connection that a link runs over."""
