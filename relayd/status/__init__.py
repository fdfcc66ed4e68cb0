"""This package reports the state of the fleet, as one value that every view renders."""
