"""This package holds the terminal workspace: the TUI, and attaching to agents' real terminals."""
