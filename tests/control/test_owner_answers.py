"""A laptop answers for a server, across a hub that the test runs."""

import json
import shlex

import msgspec
import pytest
from playwright.sync_api import expect

from relayd.access import policy
from relayd.control import approval_sharing, wire
from relayd.control.actions import Answer, Approve, WireRequest
from relayd.control.approvals import Approval
from relayd.control.exchange import ControlExchange
from relayd.seats.caller import user_name
from relayd.teams.directory import find_team
from relayd_api.client import Client, SigningKey
from relayd_auth.errors import NotFound, Refused
from tests.support.browser import browser, chromium, go  # noqa: F401
from tests.support.control import Site, held, reaches
from tests.support.hub import Hub
from tests.support.processes import eventually, free_address
from tests.support.puppet import Puppet
from tests.support.workspace import Person

ME = user_name()
OWNER = f"{ME}@laptop"
SECRET = "curl -H 'Token: s3cret' <b>\x1b[2K"


@pytest.fixture(scope="module")
def _line(shared_fleet):
    middle, *ends = (shared_fleet.machine(name) for name in ("hub", "laptop", "server"))
    middle.run("team", "create", "shop")
    for machine in ends:
        machine.join(middle)
    laptop, server = map(Site, ends)
    server.run("seat", "add", "boss")
    server.run("setup", "--apply", "--harness", "opencode", "--answer-prompts")
    middle.run("down")
    hub = Hub(middle, watches=("control.", "approvals."))
    hub.start()
    for machine in ends:
        machine.run("up")
    with server.tmux:
        server.builder = server.agent("builder")
        server.asker = Puppet(server.machine, "opencode")
        server.asker.run("seat", "claim", "asker")
        server.asker.hook("SessionStart")
        shared_fleet.settle(shared_fleet.machines)
        reaches(laptop, server)
        yield laptop, hub, server
    hub.close()


@pytest.fixture
def line(_line):
    _, hub, server = _line
    hub.seen, hub.holds_requests = [], False
    server.forget_rules()
    server.rule("ask", "poke")
    return _line


def poke(server, text=SECRET):
    asking = server.start("poke", "builder", text, "--as", "boss")
    return asking, held(asking)


def listed(site, count=1):
    (rows,) = eventually(lambda: len(found := site.json("approvals")) == count and [found])
    return rows


def prompt(server, reply, **dialog):
    """The agent opens a dialog, and its harness's reply goes to a file."""
    hook = shlex.join([*map(str, server.machine.command), "hook", "opencode", "Prompt"])
    given = json.dumps({"session_id": server.asker.session, **dialog})
    server.asker.call(["sh", "-c", f"{hook} >&2"], given, reply)
    return lambda: eventually(lambda: reply.exists() and reply.read_text(), "the reply")


def test_the_owner_approves_once_and_the_hub_reads_nothing(line):
    laptop, hub, server = line
    asking, request = poke(server)
    refusal = laptop.machine.as_person("approve", request, "--yes", code=4).err
    assert f"--op approve --team shop --from {OWNER}" in refusal and "s3cret" not in refusal
    added = server.json("policy", "add", "allow", "--op", "approve, Answer", "--from", OWNER)
    assert [rule["op"] for rule in added] == ["approve", "answer"]
    (row,) = listed(laptop)
    assert (row["id"], row["node"], row["text"]) == (request, "server", SECRET)

    agent = Puppet(laptop.machine)
    assert agent.json("approvals") == []
    for caller in (agent, laptop):  # The second is a script.
        assert "s3cret" not in caller.run("deny", request, code=4).err
    laptop.approve(request)
    assert asking.finish().code == 0 and "s3cret" in server.builder.submitted[-1]
    assert server.entries(op="poke")[-1].answered_by == OWNER
    given = server.entries(op="approve")[-1]
    assert (given.sender, given.text, given.outcome) == (OWNER, f"allow {request}", "taken")
    listed(laptop, 0)
    for site in (laptop, server):
        late = site.machine.as_person("deny", request, code=NotFound.exit_code)
        assert f"already approved by {OWNER}" in late.err

    assert approval_sharing.LIST in [signal.kind for signal, _ in hub.seen]
    assert not any(b"s3cret" in raw or b"builder" in raw for _, raw in hub.seen)
    asking, request = poke(server, "another")
    listed(laptop)
    for signal, raw in list(hub.seen):
        hub.send(signal, raw)
    eventually(lambda: [e for e in server.entries(op="unknown") if "already used" in e.reason])
    assert [row["id"] for row in listed(laptop)] == [request]
    laptop.machine.as_person("deny", request, "--reason", "not today")
    assert "not today" in asking.finish().err


def test_prompts_are_answered_here_by_command_and_from_a_phone(line, browser, tmp_path):  # noqa: F811
    laptop, hub, server = line
    server.rule("allow", "approve", OWNER)
    reply = prompt(server, tmp_path / "1", permission="bash", args={"command": "echo s3cret"})
    (row,) = listed(server)
    assert "s3cret" in row["text"] and server.asker.json("approvals") == []
    assert "s3cret" not in server.asker.run("attention", "--json", code=None).out
    assert "--op answer" in laptop.machine.as_person("approve", row["id"], "--yes", code=4).err
    server.run("deny", row["id"], code=4)
    server.machine.as_person("deny", row["id"][:8], "--reason", "use the vault")
    assert "use the vault" in reply()

    server.rule("allow", "answer", OWNER)
    question = {"question": "Which?", "options": [{"label": "red"}, {"label": "blue"}]}
    reply = prompt(server, tmp_path / "2", questions=[question])
    (row,) = listed(laptop)
    assert "is a question" in laptop.machine.as_person("approve", row["id"], "--yes", code=2).err
    laptop.machine.as_person("answer", row["id"], "green")
    assert "green" in reply()

    page = browser.log_in(laptop.machine, "/approvals")
    page.set_viewport_size({"width": 360, "height": 700})
    reply = prompt(server, tmp_path / "3", questions=[question])
    page.get_by_role("button", name="blue").click()
    assert "blue" in reply()
    command = "echo <b>s3cret</b> " + "x" * 600
    reply = prompt(server, tmp_path / "4", permission="bash", args={"command": command})
    go(page, f"/attention/{listed(laptop)[0]['id']}")
    expect(page.locator("main pre")).to_contain_text(command)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Approve").click()
    assert "once" in reply()
    expect(page.locator("main pre")).to_have_count(0)
    given = [(each.sender, each.outcome) for each in server.entries(op="answer", target="asker")]
    assert given == [(f"{ME}@server", "taken"), (OWNER, "failed"), *[(OWNER, "taken")] * 3]
    assert not any(b"s3cret" in raw or b"green" in raw for _, raw in hub.seen)
    assert "s3cret" not in server.run("audit", "--op", "answer", "--json").out


def test_the_workspace_answers_a_question_that_a_granted_key_cannot_read(line, tmp_path):
    laptop, _, server = line
    server.rule("allow", "answer", OWNER)
    laptop.run("seat", "add", "bot")
    laptop.run("up", "--http", address := free_address())
    laptop.run("key", "grant", laptop.json("key", "new", "bot.key")["key"], "--seat", "bot")
    reply = prompt(server, tmp_path / "1", questions=[{"question": "Which s3cret?"}])
    (row,) = listed(laptop)
    key = SigningKey.load(laptop.machine.folder / "bot.key")
    with Client(url=f"http://{address}", key=key) as bot:
        seen = bot.attention()
        assert row["id"] in [item.id for item in seen]
        assert "s3cret" not in repr([seen, bot.status(), bot.report()])
        for forbidden in (bot.approvals, lambda: bot.dismiss(row["id"])):
            with pytest.raises(Refused, match="granted key"):
                forbidden()

    with laptop.tmux:
        person = Person(laptop.tmux, size=(120, 30))
        person.enter("relayd")
        person.sees("Approvals (1)")
        person.press("8")
        person.sees("asker asks a question")
        person.press("6")
        person.sees("Which s3cret?")
        person.press("y")
        person.sees("Esc cancels")
        person.enter("green")
        assert "green" in reply()


def test_altered_misplaced_and_unauthorised_answers_do_nothing(line):
    _, hub, server = line
    asking, request = poke(server)
    digest = msgspec.convert(server.json("approvals")[0], Approval).digest
    with server.machine.open() as node:
        team, key = find_team(node, "shop").id, node.me
    true = Approve(request, digest, "allow")

    def give(answer, sender=f"{ME}@", target="builder"):
        async def send(runtime):
            exchange = ControlExchange(runtime, team, key, "server")

            def on_signal(signal):
                envelope = msgspec.msgpack.decode(signal.payload, type=wire.ControlEnvelope)
                exchange.on_signal(signal.kind, envelope)

            runtime.engine.signals.handlers |= {wire.TICKET: on_signal, wire.ANSWER: on_signal}
            await exchange.open(10)
            return await exchange.ask(WireRequest(sender, target, 0, 10, answer), print)

        return hub.call(send)

    def refused(words, *arguments, **more):
        with pytest.raises((Refused, NotFound), match=words):
            give(*arguments, **more)

    server.rule("allow", "*", "*@hub")
    server.rule("allow", "approve", OWNER)
    refused("No rule lets", true)
    server.rule("allow", "approve", f"{ME}@hub", target="asker")
    server.rule("allow", "answer", f"{ME}@hub")
    refused("No request", true, target="asker")
    refused("No request", Answer(request, digest, "allow"))
    server.rule("allow", "approve", f"{ME}@hub")
    refused("Only a person", true, sender=ME)
    refused("another text", Approve(request, digest[::-1], "allow"))
    assert server.entries(op="poke")[-1].outcome == "waiting"
    assert give(Approve(request, digest, "deny")).outcome == "taken"
    refused(f"already denied by {ME}@hub", true)
    assert asking.finish().code == 4


def test_the_list_follows_restarts_and_rules(line):
    laptop, _, server = line
    rule = server.rule("allow", "approve", OWNER)
    laptop.run("down")
    poke(server)
    laptop.run("up")
    listed(laptop)
    server.run("policy", "remove", rule)
    listed(laptop, 0)
    server.rule("allow", "approve", OWNER)
    listed(laptop)
    server.machine.kill_daemon()
    server.run("up")
    listed(laptop, 0)
    _, request = poke(server)
    assert listed(laptop)[0]["id"] == request
    server.run("deny", request)
    listed(laptop, 0)


@pytest.mark.quick
def test_only_a_rule_that_names_the_right_grants_it_and_only_to_a_person(solo):
    def rule(effect, op, sender="*", target="*", lasts_s=None):
        with solo.open() as node:
            pattern = policy.parse_pattern(node, op, "shop", sender, target)
            policy.add_rule(node, effect, pattern, lasts_s)

    def rights(seat="ann@", target="builder"):
        with solo.open() as node:
            who = (find_team(node, "shop").id, seat, node.me, target)
            ops = ("approve", "answer", "instruct")
            return [op for op in ops if policy.person_holds(node, op, *who)]

    rule("allow", "*")
    rule("ask", "*")
    rule("allow", "instruct", lasts_s=-1)
    assert rights() == []
    rule("allow", "approve", "ann@*", target="builder")
    assert rights() == ["approve"]
    assert rights("ann") == rights("bob@") == rights(target="other") == []
    rule("deny", "*")
    assert rights() == []


def test_a_rule_that_names_no_known_person_or_every_node_gets_a_warning(solo):
    def warning(sender, op="poke,answer"):
        return solo.run("policy", "add", "allow", "--op", op, "--from", sender).err

    solo.as_person("inbox")
    assert warning(f"{ME}@solo") == warning("alice@solo", op="poke") == ""
    assert f"not an agent's seat. Known there: {ME}." in warning("alice@solo")
    assert "every node" in warning(f"{ME}@*")


def test_a_daemon_that_has_just_started_waits_for_its_links(line):
    laptop, _, server = line
    server.rule("allow", "approve", OWNER)
    server.rule("allow", "peek")
    asking, request = poke(server)
    laptop.run("down")
    assert laptop.machine.as_person("peek", "builder", "--json").json()["node"] == "server"

    laptop.run("down")
    laptop.run("up")
    assert [row["id"] for row in laptop.json("approvals")] == [request]

    laptop.run("down")
    laptop.run("up")
    laptop.machine.as_person("deny", request)
    assert asking.finish().code == Refused.exit_code
