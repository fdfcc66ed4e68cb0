"""The tool table. A family of tools is a module with `TOOLS`, listed here."""

from relayd_api.mcp.tools import control, reading, rooms, search, seats, sending, tasks

TOOLS = [
    *seats.TOOLS,
    *sending.TOOLS,
    *search.TOOLS,
    *reading.TOOLS,
    *rooms.TOOLS,
    *tasks.TOOLS,
    *control.TOOLS,
]
