"""Copilot CLI runs offline, against the mock model's Chat Completions."""

from tests.support.agents import ROOT, AgentProfile
from tests.support.model import call


class CopilotProfile(AgentProfile):
    name = "copilot"
    ready = "? help"
    route = "pane"

    def configure(self, desk):
        desk.machine.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{desk.model.url}/v1",
            "COPILOT_MODEL": "mock",
            # It would otherwise unpack 234 MB into each home.
            "COPILOT_CACHE_HOME": str(ROOT / ".cache/copilot/unpacked"),
        }
        desk.write(".copilot/config.json", {"trustedFolders": [str(desk.project)]})

    def open_dialog(self, agent):
        agent.desk.model.on("look at script", call("peek", seat="script"))
        agent.prompt("look at script")
        return "Do you want to use this tool?"


class CopilotExtensionProfile(CopilotProfile):
    route = "copilot-extension"
    setup_options = ("--copilot-experimental-extension",)
