"""This package answers the hooks that a harness runs when a session or turn starts or ends."""
