"""Waking agents: notices, the routes that carry them, and each seat's health."""
