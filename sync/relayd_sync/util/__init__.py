"""This package has small helpers that know nothing of the log or of peers."""
