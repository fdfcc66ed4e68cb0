"""A seeded simulation of the replication core, with the real log and derived tables."""
