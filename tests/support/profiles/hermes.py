"""Hermes runs against the mock model's Chat Completions."""

from tests.support.agents import AgentProfile
from tests.support.model import call

_CONFIG = """\
# The mock model.
model: {{provider: custom, default: mock, base_url: "{url}/v1", api_key: fake}}
agent:
  api_max_retries: 1
approvals:
  mode: manual  # Otherwise the model is asked first.
  timeout: 300
  destructive_slash_confirm: false
security:  # Both would wait for a download.
  tirith_enabled: false
  allow_lazy_installs: false
"""


class HermesProfile(AgentProfile):
    name = "hermes"
    programs = "bin"
    ready = "mock │"
    route = "hermes-plugin"

    def configure(self, desk):
        desk.write(".hermes/config.yaml", _CONFIG.format(url=desk.model.url))

    def open_dialog(self, agent):
        agent.desk.model.on("tidy up", call("shell", command="rm -rf junk"))
        agent.prompt("tidy up")
        return "Allow once"

    def close_dialog(self, agent):
        agent.press("4")  # Deny


class HermesTuiProfile(HermesProfile):
    route = "pane"
