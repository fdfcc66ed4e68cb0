"""This package takes relayd off a machine."""
