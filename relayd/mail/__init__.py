"""Mail: sending, reading and receipts."""
