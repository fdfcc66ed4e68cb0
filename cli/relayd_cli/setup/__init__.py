"""Connecting Claude Code, Codex and OpenCode to relayd, and finding what is wrong with that."""
