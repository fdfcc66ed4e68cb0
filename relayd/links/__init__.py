"""Joining teams over links, and the links that this node dials."""
