"""This package holds the MCP server.

Only `server` imports the SDK, and the daemon loads that on first use.
"""
