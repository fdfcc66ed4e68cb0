"""This package sends mail later: once, or again and again by a cron expression."""
