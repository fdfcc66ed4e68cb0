"""This package carries a team over a NATS broker."""
