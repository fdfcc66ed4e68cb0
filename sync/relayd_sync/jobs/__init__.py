"""This package runs the daemon's repeating jobs, and reports those that fail."""
