"""This package imports mail, with a reader for each other tool and one importer."""
