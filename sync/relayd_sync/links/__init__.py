"""This package replicates the log over live links to peers. Start reading at `engine`."""
