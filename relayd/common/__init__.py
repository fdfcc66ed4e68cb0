"""This package holds the small helpers that every layer uses, none of which needs the store."""
