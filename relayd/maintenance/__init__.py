"""This package backs up, restores, verifies and rebuilds the store."""
