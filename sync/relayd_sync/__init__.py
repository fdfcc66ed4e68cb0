"""The signed log, vector clocks, replication and SSH links. It knows nothing of mail."""
