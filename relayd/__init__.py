"""This package is the node, with its teams, seats, mail and status.

Every operation exists here, once.
"""

__version__ = "0.2.0"
