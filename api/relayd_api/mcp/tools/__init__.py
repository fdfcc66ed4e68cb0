"""The tool table. A family of tools is a module with `TOOLS`, listed here."""

from relayd_api.mcp.tools import control, reading, seats, sending

TOOLS = [
    *seats.TOOLS,
    *sending.TOOLS,
    *reading.TOOLS,
    *control.TOOLS,
]
