"""Moving in: a reader for each other tool, and one importer."""
