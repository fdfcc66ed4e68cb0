"""This package has the rules and wire formats of replication. It uses no network."""
