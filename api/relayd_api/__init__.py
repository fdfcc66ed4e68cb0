"""HTTP routes and the Python client."""
