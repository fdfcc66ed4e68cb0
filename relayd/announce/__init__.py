"""This package tells a person, once, of each item that waits for them."""
