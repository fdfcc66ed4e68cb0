"""This package records who belongs to each team, and how this node knows them."""
