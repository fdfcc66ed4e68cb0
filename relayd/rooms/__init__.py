"""This package holds rooms.

A post is a message that names a room, and is addressed to those whom it should wake.
"""
