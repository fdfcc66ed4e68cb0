"""This package records which events name which files, and gives callers access to them."""
