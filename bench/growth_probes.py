"""How the growth table calls each command, route and page, and why it leaves some out."""

from typing import NamedTuple

import click

from relayd_api.routes import ROUTES
from relayd_api.web.page_types import WebPage
from relayd_api.web.pages import PAGES
from relayd_cli.root import root

_PLAIN = """room list, seat list, seat history, task list, worktree list, worktree clean, agents,
    policy list, approvals, audit, status, team list, peer list, key list, history, verify,
    rebuild, attention, report, project list, schedule list"""
COMMANDS = {name.strip(): "" for name in _PLAIN.split(",")} | {
    "send": "bob hello --reply-to {first} --as alice",
    "reply": "{first} hello --as bob",
    "retract": "{sent} --as alice",
    "wait": "--timeout 1 --as bob",
    "inbox": "--limit 2 --as bob",
    "read": "{first} --as bob",
    "ack": "{sent} --as bob",
    "thread": "{first}",
    "receipts": "{first}",
    "room create": "{new}",
    "room file": "{room} --anew",
    "file list": "",
    "room history": "{room}",
    "room join": "{room} --as {seat}",
    "room leave": "{room} --as {member}",
    "room pin": "{room} {member}",
    "room unpin": "{room} {member}",
    "room post": "{room} hello --as alice",
    "room read": "{room} --limit 2 --as bob",
    "schedule add": "bob hello --in 8h --as {seat}",
    "schedule remove": "{schedule} --as alice",
    "search": "{word}",
    "seat add": "{new}",
    "seat prune": "--dry-run",
    "file prune": "--dry-run",
    "seat remove": "{seat}",
    "seat tag": "{seat} new",
    "seat untag": "{seat} old",
    "export": "thread {first} --no-redact --yes",
    "task add": "{new} --as alice",
    "task block": "{held} --reason why --as alice",
    "task cancel": "{ready} --as alice",
    "task claim": "{ready} --as alice",
    "task done": "{held} --as alice",
    "task edit": "{task} --title {new} --as alice",
    "task handover": "{held} --state begun --next finish --as alice",
    "task next": "--as {taker}",
    "task note": "{task} hello --as alice",
    "task ready": "{shelved} --as alice",
    "task release": "{held} --as alice",
    "task reopen": "{done} --as alice",
    "task shelve": "{ready} --as alice",
    "task show": "{task}",
    "task unblock": "{blocked} --as alice",
    "whoami": "--as bob",
    "policy explain": "--op peek --from alice@solo --target bob",
    "team invite": "",
    "backup": "{file}",
}

# For each route or page: what stands in its address, then its query, JSON or form.
_TEAM, _ROOM = "/v1/teams/{team}", "/v1/teams/{team}/rooms/{room}"
_ALICE, _BOB, _FIRST = {"seat": "alice"}, {"seat": "bob"}, {"id": "{first}"}
_MESSAGE = {"to": "bob", "body": "hello", "reply_to": "{first}"}
_REQUESTS = {
    "GET /v1/search": ({}, {"q": "{word}"}),
    f"POST {_TEAM}/seats": ({}, {"name": "{new}"}),
    "POST /v1/files/prune": ({}, {"dry_run": True}),
    f"POST {_TEAM}/seats/prune": ({}, {"dry_run": True}),
    f"DELETE {_TEAM}/seats/{{seat}}": ({}, {}),
    f"PATCH {_TEAM}/seats/{{seat}}/tags": ({}, {"add": ["new"]}),
    f"POST {_TEAM}/messages": ({}, _MESSAGE | {"from": "alice"}),
    f"POST {_TEAM}/messages/{{id}}/reply": (_FIRST, {"body": "hello", "from": "bob"}),
    f"POST {_TEAM}/batches": ({}, {"messages": [_MESSAGE], "from": "alice"}),
    f"POST {_TEAM}/messages/{{id}}/retract": ({"id": "{sent}"}, {"from": "alice"}),
    f"GET {_TEAM}/messages/{{id}}": (_FIRST, {}),
    f"GET {_TEAM}/messages/{{id}}/thread": (_FIRST, {}),
    f"GET {_TEAM}/messages/{{id}}/receipts": (_FIRST, {}),
    f"GET {_TEAM}/inbox": ({}, _BOB),
    f"POST {_TEAM}/inbox/fetch": ({}, _BOB | {"limit": 2}),
    f"POST {_TEAM}/inbox/read": ({}, _BOB | {"ids": ["{sent}"]}),
    f"POST {_TEAM}/inbox/ack": ({}, _BOB | {"ids": ["{sent}"]}),
    f"GET {_TEAM}/inbox/wait": ({}, _BOB | {"timeout": 0}),
    f"POST {_TEAM}/schedules": ({}, {"to": "bob", "body": "hello", "in": "8h", "from": "{seat}"}),
    f"DELETE {_TEAM}/schedules/{{id}}": ({"id": "{schedule}"}, {}),
    f"POST {_TEAM}/rooms": ({}, {"name": "{new}"}),
    f"POST {_ROOM}/join": ({}, {"seat": "{seat}"}),
    f"POST {_ROOM}/leave": ({}, {"seat": "{member}"}),
    f"POST {_ROOM}/pin": ({}, {"seat": "{member}"}),
    f"POST {_ROOM}/posts": ({}, {"body": "hello", "from": "alice"}),
    f"POST {_ROOM}/read": ({}, _BOB | {"limit": 2}),
    f"POST {_ROOM}/file": ({}, {}),
    f"POST {_TEAM}/tasks": ({}, _ALICE | {"title": "{new}"}),
    f"POST {_TEAM}/next-task": ({}, {"seat": "{taker}"}),
    f"GET {_TEAM}/tasks/{{id}}": ({"id": "{task}"}, {}),
    f"PATCH {_TEAM}/tasks/{{id}}": ({"id": "{task}"}, _ALICE | {"title": "{new}"}),
    f"POST {_TEAM}/tasks/{{id}}/claim": ({"id": "{ready}"}, _ALICE),
    f"POST {_TEAM}/tasks/{{id}}/note": ({"id": "{task}"}, _ALICE | {"text": "hello"}),
    f"POST {_TEAM}/tasks/{{id}}/move": ({"id": "{held}"}, _ALICE | {"move": "done"}),
    f"POST {_TEAM}/tasks/{{id}}/handover": (
        {"id": "{held}"},
        _ALICE | {"handover": {"state": "begun", "next_action": "finish"}},
    ),
    "form /rooms": ({}, {"team": "{team}", "name": "{new}"}),
    "form /rooms/{room}/earlier": ({}, {"before": "{sent}"}),
    "form /rooms/{room}/post": ({}, {"body": "hello"}),
    "form /rooms/{room}/typing": ({}, {}),
    "form /rooms/{room}/pin": ({}, {"seat": "{member}", "pinned": "true"}),
    "page /mail/{team}/{message}": ({"message": "{first}"}, {}),
    "form /mail/{team}": ({}, _MESSAGE),
    "form /mail/{team}/{message}/read": ({"message": "{sent}"}, {}),
    "page /tasks/{team}/{id}": ({"id": "{task}"}, {}),
    "form /tasks/{team}": ({}, {"title": "{new}"}),
    "form /tasks/{team}/{id}": ({"id": "{task}"}, {"move": "note", "note": "hello"}),
    "form /tasks/{team}/{id}/after": ({"id": "{task}"}, {"after": "{other}"}),
    "page /tasks/{team}/{id}/edit": ({"id": "{task}"}, {}),
    "form /mail/{team}/read": ({}, {"through": "1"}),
    "form /mail/{team}/{message}/read-shown": ({"message": "{first}"}, {"ids": "{sent}"}),
    "form /rooms/{room}/later": ({}, {"first": "{post}"}),
    "form /rooms/{room}/read": ({}, {"until": "1"}),
    "page /seats/{team}/{seat}": (_BOB, {}),
    "page /search": ({}, {"q": "{word}"}),
}

_CONTROL = ("peek", "poke", "stop")
LEFT_OUT = {
    "it runs until it is stopped": [
        *("watch", "room watch", "mcp", "work", "daemon", "tunnel", "demo", "attach", "arrange"),
    ],
    "it needs a running agent, its worktree or its request": [
        *(*_CONTROL, "spawn", "launch", "run", "seat claim", "seat release", "wake resume"),
        *("approve", "deny", "worktree remove", "form /approvals/{id}"),
        *(f"POST {_TEAM}/seats/{{seat}}/{op}" for op in (*_CONTROL, "keys", "spawn")),
        *(f"form /seats/{{team}}/{{seat}}/{op}" for op in _CONTROL),
        *("form /rooms/{room}/launch", "answer", "attention dismiss", "page /attention/{id}"),
        *("POST /v1/attention/{id}/dismiss", "form /attention/{id}/dismiss"),
        *("form /attention/{id}/reply", "form /attention/{id}/wake"),
        *("form /seats/{team}/{seat}/resume", "form /outcomes/control/{team}/{node}/{id}"),
    ],
    "it needs the person's own mail or work; the command's row measures the same operation": [
        *(f"form /mail/{{team}}/{{message}}/{verb}" for verb in ("retract", "replace")),
        *("page /mail/{team}/{message}/replace", "form /outcomes/mail/{id}"),
        *("form /tasks/{team}/next", "form /tasks/{team}/{id}/handover"),
        *("form /tasks/{team}/{id}/edit", "form /schedules/{schedule}/remove"),
    ],
    "it rewrites the whole store": [
        *("erase", f"POST {_TEAM}/erasures", "form /mail/{team}/{message}/erase"),
    ],
    "its cost is that of a file's bytes": [
        *("file get", f"GET {_TEAM}/files/{{id}}", f"POST {_TEAM}/uploads"),
    ],
    "it needs another machine or another tool's data": [
        *(f"GET {_TEAM}/nodes/{{node}}/{kind}" for kind in ("agents", "history", "worktrees")),
        *("peer upgrade", "upgrade-step"),
        *("task fetch", f"POST {_TEAM}/tasks/{{id}}/fetch", "form /tasks/{team}/{id}/commits"),
        *("team join", "team remove-node", "team admin add", "team admin remove", "import"),
        *("peer add", "peer link", "peer remove", "sync", "pair", "POST /v1/sync"),
        *("team broker set", "team broker show", "team broker remove"),
        *(f"{method} {_TEAM}/broker" for method in ("GET", "PUT", "DELETE")),
    ],
    "it sets up the machine, or would change what the other rows measure": [
        *("setup", "init", "up", "down", "doctor", "web", "completion", "restore"),
        *("service install", "service status", "service uninstall", "policy add", "policy remove"),
        *("key grant", "key new", "key revoke", "team create", "team rename", "POST /v1/teams"),
        *("seat rename", f"POST {_TEAM}/seats/{{seat}}/rename"),
        *("node rename", "POST /v1/node/rename"),
        *("form /logout", "form /logout/everywhere", "notify test"),
        *("team leave", "project add", "project remove", "uninstall"),
    ],
}
# Their job is the whole store or room, though they print one line.
READ_EVERYTHING = {"verify", "rebuild", "backup", "room file"}
# They show a line for each message, and read it whole: to find that line, or because a header is
# stored in one event with its body.
READ_BODIES = {"search", "page /search", f"GET {_TEAM}/inbox"}


class Request(NamedTuple):
    name: str
    method: str
    path: str
    values: dict


def _command_names(group, *above):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            if command.invoke_without_command:
                yield " ".join([*above, name])
            yield from _command_names(command, *above, name)
        else:
            yield " ".join([*above, name])


def probes():
    """The command lines by name, the requests, and the names left out, from the real tables."""
    commands = list(_command_names(root))
    addresses = {f"{route.method} {route.path}": route.method for route in ROUTES} | dict(
        (f"page {each.path}", "GET") if isinstance(each, WebPage) else (f"form {each.path}", "POST")
        for each in PAGES
    )
    left_out = {name for names in LEFT_OUT.values() for name in names}
    known = {*COMMANDS, *_REQUESTS, *left_out}
    # A GET with no entry is called as it stands.
    needed = {*commands, *(name for name, method in addresses.items() if method != "GET")}
    if wrong := (needed - known) | (known - {*commands, *addresses}):
        raise SystemExit(f"Add these to {__file__}, or take them out: {sorted(wrong)}")
    requests = []
    for name, method in addresses.items():
        if name not in left_out:
            parts, values = _REQUESTS.get(name, ({}, {}))
            path = name.split()[1]
            for part, value in parts.items():
                path = path.replace(f"{{{part}}}", value)
            requests.append(Request(name, method, path, values))
    return {name: f"{name} {rest}" for name, rest in COMMANDS.items()}, requests, left_out
