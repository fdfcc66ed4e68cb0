"""A model on loopback that speaks Anthropic's Messages and OpenAI's Responses, from a script."""

import json
import re
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd"}
_ANSWER = "mock answer"


@dataclass
class Call:
    """Of one of relayd's MCP tools, or of `shell` with a `command`."""

    tool: str
    arguments: dict


def call(tool, **arguments):
    return Call(tool, arguments)


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or ())


class Request:
    """`turns` holds (kind, text). The kinds are the roles, `call` and `result`."""

    def __init__(self, body):
        self.body, self.turns, self.tools = body, [], {}
        for tool in body.get("tools", ()):
            for inner in tool.get("tools") or [tool]:
                self.tools[inner.get("name", "")] = tool["name"] if "tools" in tool else None
        for item in body.get("messages") or body.get("input") or ():
            content = item.get("content")
            for part in content if isinstance(content, list) else [item]:
                kind = part.get("type")
                if kind in ("tool_use", "function_call"):
                    self.turns.append(("call", part["name"]))
                elif kind in ("tool_result", "function_call_output"):
                    self.turns.append(("result", _text(part.get("content") or part.get("output"))))
                elif "role" in item:
                    self.turns.append(
                        (item["role"], part.get("text") or _text(part.get("content")))
                    )

    @property
    def open_turns(self):
        """Those since the model last finished."""
        ends = [i for i, turn in enumerate(self.turns) if turn == ("assistant", _ANSWER)]
        return self.turns[ends[-1] + 1 if ends else 0 :]

    def resolve(self, wanted):
        """The name, namespace and arguments by which this harness offers the tool."""
        if wanted.tool == "shell":
            name = next(name for name in _SHELLS if name in self.tools)
            return name, None, {_SHELLS[name]: wanted.arguments["command"]}
        for name, namespace in self.tools.items():
            if re.search(rf"relayd_+{wanted.tool}$", f"{namespace}_{name}"):
                return name, namespace, wanted.arguments
        if "ToolSearch" in self.tools:
            return "ToolSearch", None, {"query": f"select:mcp__relayd__{wanted.tool}"}
        raise LookupError(f"{wanted.tool} is not among {list(self.tools)}")


class Model:
    def __init__(self):
        self.requests, self._rules = [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def on(self, words, *steps):
        """On a prompt with these words, make these calls. A later rule beats an earlier one.

        A step may be a function from the results so far to a call, or to None to finish.
        """
        self._rules.insert(0, (words, steps))

    def said(self, words, kind="user"):
        """The texts of this kind, with these words, in the latest request that has any."""
        for request in reversed(self.requests):
            if found := [text for each, text in request.turns if each == kind and words in text]:
                return found
        return []

    def next_call(self, request):
        turns = request.open_turns
        for words, steps in self._rules:
            for index, (kind, text) in enumerate(turns):
                if kind == "user" and words in text:
                    calls = [text for kind, text in turns[index:] if kind == "call"]
                    outputs = [text for kind, text in turns[index:] if kind == "result"]
                    results = [o for c, o in zip(calls, outputs, strict=True) if c != "ToolSearch"]
                    step = steps[len(results)] if len(results) < len(steps) else None
                    wanted = step(results) if callable(step) else step
                    return wanted and request.resolve(wanted)
        return None

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _messages(chosen, id):
    if chosen:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": chosen[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(chosen[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": _ANSWER}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "mock"}
    yield "message_start", {"message": message | {"content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    stop = {"stop_reason": "tool_use" if chosen else "end_turn"}
    yield "message_delta", {"delta": stop, "usage": usage}
    yield "message_stop", {}


def _responses(chosen, id):
    if chosen:
        name, namespace, arguments = chosen
        item = {"type": "function_call", "call_id": f"call_{id}", "name": name}
        item |= {"namespace": namespace, "arguments": json.dumps(arguments)}
    else:
        content = [{"type": "output_text", "text": _ANSWER}]
        item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}
    yield "response.created", {"response": {"id": f"resp_{id}"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": f"resp_{id}"}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = self.path.partition("?")[0].rpartition("/")[2]
        if api not in ("messages", "responses"):
            return self.send_error(404)
        request, chosen = Request(body), None
        if request.tools:  # the others ask for titles and the like
            self.server.model.requests.append(request)
            chosen = self.server.model.next_call(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        events = (_messages if api == "messages" else _responses)(chosen, uuid.uuid4().hex)
        for kind, data in events:
            event = f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n"
            self.wfile.write(event.encode())
        return None

    def log_message(self, *_):
        pass
