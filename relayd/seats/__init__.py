"""Seats: mailboxes with names and tags, and who may act as them."""
