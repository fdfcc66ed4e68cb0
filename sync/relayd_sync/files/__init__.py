"""This package keeps files by their hash, and moves them between nodes."""
