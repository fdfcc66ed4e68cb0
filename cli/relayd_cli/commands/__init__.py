"""This package holds one module for each family of commands.

Each imports what is heavy only when it runs.
"""
