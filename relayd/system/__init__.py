"""This package holds what differs between Linux and macOS.

`docs/systems.md` lists each difference.
"""
