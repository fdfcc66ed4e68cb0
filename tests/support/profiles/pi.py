"""Pi runs against the mock model's Chat Completions."""

from tests.support.agents import AgentProfile
from tests.support.model import call

# Pi asks no permission by itself. Its users install extensions that do, as this one does.
_ASK = """export default (pi) => pi.on("tool_call", async ({ input }, { ui }) => {
  if (input.command?.startsWith("touch") && !(await ui.confirm("Run it?", input.command)))
    return { block: true, reason: "The user said no." }
})
"""
# Nor has it subagents. This tool runs one inside its process.
_DELEGATE = """import { createAgentSession } from "@earendil-works/pi-coding-agent"
export default (pi) => pi.registerTool({
  name: "delegate", label: "Delegate", description: "Runs a subagent.",
  parameters: { type: "object", properties: { task: { type: "string" } } },
  async execute(_, { task }) {
    const { session } = await createAgentSession()
    await session.prompt(task)
    return { content: [{ type: "text", text: "The subagent is done." }], details: {} }
  },
})
"""


class PiProfile(AgentProfile):
    name = "pi"
    ready = "mock"
    route = "pi-extension"
    exit_command = "/quit"

    def configure(self, desk):
        desk.machine.env["PI_OFFLINE"] = "1"
        provider = {"baseUrl": f"{desk.model.url}/v1", "api": "openai-completions"}
        provider |= {"apiKey": "fake", "models": [{"id": "mock"}, {"id": "mock-large"}]}
        desk.write(".pi/agent/models.json", {"providers": {"mock": provider}})
        settings = {"defaultProvider": "mock", "defaultModel": "mock", "retry": {"enabled": False}}
        desk.write(".pi/agent/settings.json", settings)
        desk.write(".pi/agent/extensions/ask.js", _ASK)
        desk.write(".pi/agent/extensions/delegate.js", _DELEGATE)

    def open_dialog(self, agent):
        agent.desk.model.on("make a file", call("shell", command="touch marker"))
        agent.prompt("make a file")
        return "Run it?"
