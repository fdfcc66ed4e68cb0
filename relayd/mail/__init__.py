"""This package sends and reads mail, and keeps its receipts."""
