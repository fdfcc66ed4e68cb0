"""This package has the signed log, its replication and the SSH links. It knows nothing of mail."""
