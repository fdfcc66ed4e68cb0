"""This package holds the operation `erase`, and clears erased text out of a node's files."""
