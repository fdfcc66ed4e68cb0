def test_the_task_tools_are_approved_only_on_request(solo):
    setup = ("setup", "--harness", "claude", "--harness", "codex", "--harness", "opencode")
    names = (
        ".claude/settings.json",
        ".codex/config.toml",
        ".config/opencode/plugins/relayd-mcp.js",
    )

    def approved(tool):
        return [tool in (solo.folder / name).read_text() for name in names]

    solo.run(*setup, "--apply")
    assert all(approved("retract")) and not any(approved("task_claim"))
    solo.run(*setup, "--apply", "--approve-task-tools")
    assert "set up already" in solo.run(*setup, "--apply").out and all(approved("task_claim"))
    solo.run(*setup, "--apply", "--no-approve-task-tools")
    assert not any(approved("task_claim"))
    solo.run(*setup, "--apply", "--approve-task-tools")
    solo.run(*setup, "--remove")
    assert not any((solo.folder / name).exists() for name in names)
