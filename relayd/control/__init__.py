"""This package runs peek, poke, spawn and stop, which the target machine decides on and records."""
