"""Commands that the daemon runs for a thin process, which then starts in a fraction of the time."""
