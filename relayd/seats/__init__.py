"""This package keeps seats, which are mailboxes with names and tags, and says who may
act as them.
"""
