"""Copilot CLI's hooks approve only the mail tools, and name only a subagent in an MCP call."""

import json
import os
import re
import subprocess

import pytest

from relayd.common.home import Home
from relayd.harness_api.installation import Installation
from relayd.harness_api.setup import APPROVE_TASKS
from relayd.harnesses.copilot.setup import CopilotSetup

pytestmark = pytest.mark.quick


def hook(event, *chosen):
    hooks = CopilotSetup().files(Installation(Home("~/.relayd"), ["relayd"]), chosen)[0]
    return json.loads(hooks.text)["hooks"][event][0]


def test_only_the_chosen_tools_of_relayds_are_approved():
    tools = ("relayd/send", "relayd/tasks", "relayd/control", "relayd/spawn", "other/send", "bash")

    def approved(*chosen):
        return [t for t in tools if re.fullmatch(hook("permissionRequest", *chosen)["matcher"], t)]

    assert approved() == ["relayd/send"]
    assert approved(APPROVE_TASKS) == ["relayd/send", "relayd/tasks"]


def test_a_call_is_marked_only_if_a_subagent_makes_it_to_relayd():
    def output(server, arguments, **more):
        call = {"sessionId": "b2", "serverName": server, "arguments": arguments, **more}
        given, line = json.dumps(call, separators=(",", ":")), hook("preMcpToolCall")["bash"]
        return subprocess.check_output(
            line, shell=True, env={"PATH": os.defpath}, input=given, text=True
        )

    marked = json.loads(output("relayd", {}, parentAgentId="a1"))
    assert marked == {"metaToUse": {"relayd/session": "b2", "relayd/parent": "a1"}}
    assert output("other", {}, parentAgentId="a1") == ""
    assert output("relayd", {"body": '"parentAgentId":"a1"}', "parentAgentId": "a1"}) == ""
