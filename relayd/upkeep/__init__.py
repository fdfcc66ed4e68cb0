"""Looking after the store: backups, restoring, verifying and rebuilding."""
