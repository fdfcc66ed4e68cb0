"""Prompts are answered through relayd only by a separate choice, which can be taken back."""

import pytest

from relayd.harness_api.installation import Installation
from relayd.harness_api.setup import ANSWER_PROMPTS
from relayd.harnesses.opencode.setup import OpenCodeSetup
from relayd.setup.manifest import answers_prompts
from tests.support.processes import program

HARNESSES = ("claude", "codex", "opencode")


def test_the_choice_is_off_by_default_and_leaves_nothing_behind(solo):
    setup = ("setup", "--apply", *(f"--harness={name}" for name in HARNESSES))
    names = (".claude/settings.json", ".config/opencode/plugins/relayd.js", ".codex/hooks.json")

    def state():
        chosen = [answers_prompts(solo.home, name) for name in HARNESSES]
        return chosen, [(solo.folder / name).read_text() for name in names]

    solo.run(*setup)
    before = state()
    assert not any(before[0]) and "claude Prompt" not in before[1][0]
    solo.run(*setup, "--answer-prompts")
    assert "set up already" in solo.run(*setup).out
    chosen, (settings, plugin, _) = state()
    assert all(chosen) and "claude Prompt" in settings and "ANSWERS_PROMPTS = true" in plugin
    solo.run(*setup, "--no-answer-prompts")
    assert state() == before
    refused = solo.run("setup", "--harness=pi", "--answer-prompts", code=None)
    assert refused.code and "is for Claude Code" in refused.err


ASK = """
const { RelaydPlugin } = await import(process.argv[1])
const posts = []
const get = async () => ({ data: { version: process.argv[2] } })
const client = { session: { get }, _client: { get, post: async (sent) => posts.push(sent) } }
const plugin = await RelaydPlugin({ client, directory: "." })
await plugin["chat.message"]({ sessionID: "s" }, { message: {}, parts: [] })
await plugin.event({ event: { type: "permission.asked", properties: { id: "p", sessionID: "s" } } })
process.once("beforeExit", () => console.log(JSON.stringify(posts)))
"""


@pytest.mark.parametrize(("version", "is_known"), [("1.19.5", True), ("1.20.0", False)])
def test_opencodes_private_client_answers_only_in_known_versions(solo, version, is_known):
    always_allows = Installation(solo.home, ["/bin/sh", "-c", """echo '{"reply": "once"}'"""])
    plugin = solo.folder / "plugin.mjs"
    plugin.write_text(OpenCodeSetup().files(always_allows, [ANSWER_PROMPTS])[0].text)
    argv = [program("node"), "--input-type=module", "-e", ASK, str(plugin), version]
    reply = {"url": "/permission/p/reply", "body": {"reply": "once"}}
    assert solo.spawn(argv).finish().json() == ([reply] if is_known else [])
