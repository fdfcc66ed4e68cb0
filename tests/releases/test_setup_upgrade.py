"""What a release's `setup` wrote is recognised, updated and removed exactly."""

import pytest

from tests.support.releases import machine_running

EVERY_HARNESS = ("--harness=claude", "--harness=codex", "--harness=opencode")
EVERY_OPTION = ("claude-accept-inbound", "codex-allow-commands", "approve-task-tools")
THEIRS = {
    ".claude/settings.json": '{"crossSessionInbound":  "hold"}',
    ".codex/config.toml": '# mine\r\nmodel = "m"\r\n',
}


def agent_files(machine):
    return {
        str(path.relative_to(machine.folder)): path.is_file() and path.read_bytes()
        for path in machine.folder.rglob("*")
        if ".relayd" not in path.parts
    }


@pytest.mark.parametrize("updated", [False, True])
def test_an_old_set_up_is_removed_exactly(fleet, release, upgrade, updated):
    box = machine_running(fleet, "box", release)
    for name, text in THEIRS.items():
        (box.folder / name).parent.mkdir()
        (box.folder / name).write_bytes(text.encode())
    before = agent_files(box)
    box.run("setup", "--apply", *EVERY_HARNESS, *(f"--{name}" for name in EVERY_OPTION))
    written = agent_files(box)

    upgrade.install(box.venv)
    if updated:
        steps = box.json("setup", "--apply")["files"]
        assert {step["action"] for step in steps} <= {"unchanged", "change"}
        now = agent_files(box)
        assert now.keys() == written.keys()
        # Codex would ask its user to review a hook that had changed at all.
        for name in (".codex/hooks.json", ".codex/rules/relayd.rules"):
            assert now[name] == written[name]
        assert all(b'"--compact"' in now[name] for name in (".claude.json", ".codex/config.toml"))
        box.run("setup", "--apply", *(f"--no-{name}" for name in EVERY_OPTION))
        left = b"".join(filter(None, agent_files(box).values()))
        assert not any(text in left for text in (b'"accept"', b"prefix_rule", b"__task_claim"))
    box.run("setup", "--remove")
    assert agent_files(box) == before
