"""This package holds the tool table. A family of tools is a module with `TOOLS`, listed here."""

from relayd_api.mcp.tools import (
    attention,
    control,
    erasures,
    files,
    inbox,
    report,
    rooms,
    schedules,
    search,
    seats,
    send,
    session,
    tasks,
)

TOOLS = {
    tool.run.__name__: tool
    for family in (
        seats,
        send,
        erasures,
        search,
        inbox,
        files,
        rooms,
        schedules,
        tasks,
        report,
        attention,
        control,
        session,
    )
    for tool in family.TOOLS
}
