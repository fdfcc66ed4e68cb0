"""This package erases an event from the log, which keeps a stub in its place."""
