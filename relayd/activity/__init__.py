"""This package keeps the log's record of agents: when each ran, waited, stalled and ended."""
