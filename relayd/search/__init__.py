"""This package searches mail.

`criteria` decides what a query finds; the index only narrows where to look.
"""
