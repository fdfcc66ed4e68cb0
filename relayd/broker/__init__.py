"""This package sets the broker of a team, and reports its state."""
