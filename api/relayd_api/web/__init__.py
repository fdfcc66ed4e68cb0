"""This package serves the pages.

Only `listener` and `logins` are imported before a browser connects.
"""
