"""The terminal workspace: the TUI, and attaching to agents' real terminals."""
