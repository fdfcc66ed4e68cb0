"""This package formats values as text for a terminal."""
