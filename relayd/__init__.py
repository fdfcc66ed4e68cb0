"""The node: teams, seats, mail and status. Every operation exists here, once."""

__version__ = "0.1.0"
