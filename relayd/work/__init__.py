"""Work that mail sets going."""
