"""This package finds, starts and stops a home's one daemon, and runs its links."""
