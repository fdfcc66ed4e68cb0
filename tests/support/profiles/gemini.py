"""Gemini CLI runs against the mock model, which here learns `streamGenerateContent`."""

import json

from tests.support.agents import AgentProfile
from tests.support.model import ANSWER, Request, call

MODEL = "gemini-2.5-pro"
_QUOTA = {"@type": "type.googleapis.com/google.rpc.QuotaFailure"}
_QUOTA["violations"] = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]
DAILY_LIMIT = (429, {"error": {"code": 429, "message": "No quota is left.", "details": [_QUOTA]}})


class GeminiRequest(Request):
    def __init__(self, body):
        self.body, self.turns = body, []
        groups = [group.get("functionDeclarations", ()) for group in body.get("tools", ())]
        self.tools = {tool["name"]: None for group in groups for tool in group}
        for content in body["contents"]:
            for part in content["parts"]:
                if "functionCall" in part:
                    self.turns.append(("call", part["functionCall"]["name"]))
                elif "functionResponse" in part:
                    response = part["functionResponse"]["response"]
                    self.turns.append(("result", "\n".join(map(str, response.values()))))
                else:
                    role = "assistant" if content["role"] == "model" else "user"
                    self.turns.append((role, part.get("text", "")))


def _answer(_request, chosen):
    part = {"functionCall": {"name": chosen[0], "args": chosen[2]}} if chosen else {"text": ANSWER}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return "text/event-stream", f"data: {json.dumps({'candidates': [candidate]})}\n\n"


class GeminiProfile(AgentProfile):
    name = "gemini"
    ready = "Type your message"
    route = "pane"
    exit_command = "/quit"
    enter_pause_s = 0.5

    def configure(self, desk):
        desk.model.apis["streamGenerateContent"] = (GeminiRequest, _answer)
        desk.machine.env |= {"GEMINI_API_KEY": "fake", "GOOGLE_GEMINI_BASE_URL": desk.model.url}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": MODEL},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        commented = json.dumps(settings, indent=2).replace("{", "{ // the user's own", 1)
        desk.write(".gemini/settings.json", commented)
        desk.write(".gemini/trustedFolders.json", {str(desk.machine.folder): "TRUST_FOLDER"})

    def open_dialog(self, agent):
        agent.desk.model.on("make a file", call("shell", command="touch marker"))
        agent.prompt("make a file")
        return "Allow execution of"

    def close_dialog(self, agent):
        """A refused call leaves no trace in what it sends, so the mock would make it again."""
        agent.press("Enter")
