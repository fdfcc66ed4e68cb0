"""This package holds HTTP routes and the Python client."""
