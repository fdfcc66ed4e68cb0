"""This package keeps the signed log in SQLite, and defines its events and clocks."""
