"""This package connects each harness to relayd, and finds what is wrong with that connection."""
