"""A scripted model on loopback speaks Messages, Responses and Chat Completions."""

import json
import re
import threading
import uuid
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from relayd.harness_api.installation import group_of

_SHELLS = {
    **dict.fromkeys(("Bash", "bash", "terminal", "run_shell_command"), "command"),
    "exec_command": "cmd",
}
ANSWER = "mock answer"


@dataclass
class Call:
    """Of one of relayd's MCP tools, of the harness's own tools, or of `shell` with a `command`."""

    tool: str
    arguments: dict


def call(tool, /, **arguments):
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
        ends = [i for i, turn in enumerate(self.turns) if turn == ("assistant", ANSWER)]
        return self.turns[ends[-1] + 1 if ends else 0 :]

    def resolve(self, wanted):
        """The name, namespace and arguments by which this harness offers the tool."""
        if wanted.tool == "shell":
            name = next(name for name in _SHELLS if name in self.tools)
            return name, None, {_SHELLS[name]: wanted.arguments["command"]}
        if wanted.tool in self.tools:
            return wanted.tool, self.tools[wanted.tool], wanted.arguments
        group = group_of(wanted.tool)
        in_group = {"tool": wanted.tool, "arguments": wanted.arguments}
        for tool, arguments in ((wanted.tool, wanted.arguments), (group, in_group)):
            for name, namespace in self.tools.items():
                if re.search(rf"relayd[-_]+{tool}$", f"{namespace}_{name}"):
                    return name, namespace, arguments
        if "ToolSearch" in self.tools:
            query = f"select:mcp__relayd__{wanted.tool},mcp__relayd__{group}"
            return "ToolSearch", None, {"query": query}
        raise LookupError(f"{wanted.tool} is not among {list(self.tools)}")


class ChatRequest(Request):
    def __init__(self, body):
        self.body, self.turns = body, []
        self.tools = {tool["function"]["name"]: None for tool in body.get("tools") or ()}
        for message in body["messages"]:
            role, text = message["role"], _text(message.get("content"))
            if text or role == "tool":
                self.turns.append(("result" if role == "tool" else role, text))
            self.turns += [("call", c["function"]["name"]) for c in message.get("tool_calls") or ()]


class Model:
    """`apis` maps the last word of a path to a kind of Request and a function that answers it.

    That function takes the request and the chosen call, and returns a content type and a text.
    """

    def __init__(self):
        self.requests, self._rules = [], []
        self.refusal = None  # a status and a JSON body, which every request gets while it is set
        self.retry_after = None  # the seconds that a refusal tells the client to wait
        self.apis = {
            "messages": (Request, partial(_named_events, _messages)),
            "responses": (Request, partial(_named_events, _responses)),
            "completions": (ChatRequest, _chat),
        }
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
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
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
        content = [{"type": "output_text", "text": ANSWER}]
        item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}
    yield "response.created", {"response": {"id": f"resp_{id}"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": f"resp_{id}"}}


def _named_events(events, _request, chosen):
    return "text/event-stream", "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n"
        for kind, data in events(chosen, uuid.uuid4().hex)
    )


def _chat(request, chosen):
    id, message = uuid.uuid4().hex, {"role": "assistant", "content": None if chosen else ANSWER}
    if chosen:
        function = {"name": chosen[0], "arguments": json.dumps(chosen[2])}
        message["tool_calls"] = [{"index": 0, "id": id, "type": "function", "function": function}]
    end = {"index": 0, "finish_reason": "tool_calls" if chosen else "stop"}
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}
    head = {"id": id, "object": "chat.completion", "created": 1, "model": request.body["model"]}
    if not request.body.get("stream"):
        whole = head | usage | {"choices": [end | {"message": message}]}
        return "application/json", json.dumps(whole)
    head["object"] += ".chunk"
    first = head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    last = head | usage | {"choices": [end | {"delta": {}}]}
    chunks = (json.dumps(first), json.dumps(last), "[DONE]")
    return "text/event-stream", "".join(f"data: {chunk}\n\n" for chunk in chunks)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = re.split("[/:]", self.path.partition("?")[0])[-1]
        if api not in model.apis:
            return self.send_error(404)
        if refusal := model.refusal:
            return self._reply(refusal[0], "application/json", json.dumps(refusal[1]))
        parse, answer = model.apis[api]
        request, chosen = parse(body), None
        if request.tools:  # the others ask for titles and the like
            model.requests.append(request)
            chosen = model.next_call(request)
        return self._reply(200, *answer(request, chosen))

    def _reply(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if status != 200 and (seconds := self.server.model.retry_after):
            self.send_header("Retry-After", str(seconds))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
