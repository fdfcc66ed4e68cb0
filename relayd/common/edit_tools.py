"""This module names the tools with which agents edit files. It imports nothing, for hooks' sake."""

EDIT_TOOLS = (
    *("edit", "multiedit", "notebookedit", "edit_file", "replace", "str_replace", "insert"),
    *("write", "write_file", "create", "patch", "apply_patch"),
)


def may_report_edit(hook_input: bytes) -> bool:
    """Look for such a name without parsing the JSON."""
    for rest in hook_input.split(b'"tool_name"')[1:]:
        name = rest[:64].partition(b'"')[2].partition(b'"')[0]
        if name.decode(errors="replace").lower() in EDIT_TOOLS:
            return True
    return b"*** Begin Patch" in hook_input
