"""This package joins teams over links, and keeps the links that this node dials."""
