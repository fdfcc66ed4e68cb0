"""A night with three nodes and the real agents, and what their owner learns of it."""

import re
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from relayd.seats.caller import user_name
from tests.support.control import reaches
from tests.support.model import call
from tests.support.ntfy import Ntfy
from tests.support.processes import eventually

pytestmark = pytest.mark.long
NOTICE = "] Mail from"
OWNER = f"{user_name()}@laptop"
SECRET = "migrated-with-hunter2"
MIGRATE, PARSE, PAINT = "Migrate the orders", "Fix the parser", "Paint the shop"
TASKS = {"claude": MIGRATE, "codex": PARSE, "opencode": PAINT}


def finish(results):
    return call("task_update", id=re.search(r"\b[0-9a-f]{12}", results[1])[0], move="done")


def work(results):
    """The migration needs a command. The painter gets no further than its claim."""
    if MIGRATE in results[1]:
        return call("shell", command=f"touch {SECRET}")
    return finish(results) if PARSE in results[1] else None


def finish_migration(results):
    return finish(results) if MIGRATE in results[1] else None


def ask_the_owner(results):
    """The lead needs a decision once a task has lost its worker."""
    return call("send", to=OWNER, body="Who paints now?") if "abandoned" in results[0] else None


def set_up(office, workshop, laptop, ntfy):
    """The laptop and the server dial only the hub, which announces. The lead works there."""
    hub, server = office.machine, workshop.machine
    ntfy.configure(hub)
    workshop.write(".relayd/config.toml", '[tasks]\nwaiting_after = "2s"\n')
    hub.run("team", "create", "shop", "--project", office.project)
    for machine in (server, laptop):
        machine.join(hub)
    laptop.as_person("whoami")
    server.run("team", "create", "shop", "--project", workshop.project)
    hub.run("setup", "--apply", "--harness", "claude", "--approve-task-tools")
    server.run("setup", "--apply", "--approve-task-tools", "--answer-prompts")
    eventually(lambda: OWNER in server.seats(), "the server to hear of its owner")
    server.as_person("policy", "add", "allow", "--op", "approve,answer,spawn", "--from", OWNER)
    reaches(laptop, server)
    with ThreadPoolExecutor() as pool:
        lead = pool.submit(office.start, "claude", env={"RELAYD_SEAT": "lead"})
        # Only an agent that relayd started has an exit status to tell.
        spawn = ("spawn", "opencode", "--name", "opencode", "--node", "server")
        spawned = pool.submit(laptop.as_person, *spawn)
        list(pool.map(workshop.start, ("claude", "codex")))
    spawned.result()
    for name in TASKS:
        workshop.await_seat(name, presence="idle")
    office.model.on("give out", *(call("task_add", title=t, assignee=w) for w, t in TASKS.items()))
    office.model.on(NOTICE, call("inbox"), ask_the_owner)
    workshop.model.on(NOTICE, call("inbox"), call("task_next"), work, finish_migration)
    return lead.result()


@pytest.fixture
def ntfy():
    with Ntfy() as server:
        yield server


def test_a_night(fleet, desk_at, ntfy):
    laptop, hub, server = map(fleet.machine, ("laptop", "hub", "server"))
    office, workshop = desk_at(hub), desk_at(server)
    lead = set_up(office, workshop, laptop, ntfy)

    def lead_reads(words):
        """Nobody prompts it again, so only a wake can have made it read."""
        eventually(lambda: office.model.said(words, "result"), repr(words), 90)

    def announced(words):
        return str(ntfy.received).count(words)

    def morning(*arguments):
        return laptop.as_person(*arguments, "--json").json()

    def attention():
        return {item["kind"]: item for item in morning("attention")}

    laptop.run("down")
    lead.prompt("give out the work")

    lead_reads(f"is done: {PARSE}")
    lead_reads(f"waits on a person: {MIGRATE}")
    ntfy.wait_for("Bash")
    eventually(lambda: PAINT in hub.run("task", "list", "--state", "active").out, "the claim", 60)
    psutil.Process(workshop.binding("opencode").agent.pid).kill()
    lead_reads(f"was abandoned: {PAINT}")
    ntfy.wait_for("opencode")
    assert not (workshop.project / SECRET).exists()
    assert SECRET not in hub.as_person("attention", "--json").out
    assert hub.as_person("approvals", "--json").json() == []

    laptop.run("up")
    (prompt,) = eventually(lambda: morning("approvals"), "the prompt to reach the laptop")
    assert (prompt["node"], prompt["target"]) == ("server", "claude")
    assert f"touch {SECRET}" in prompt["text"]
    eventually(lambda: attention().keys() == {"prompt", "died", "mail"}, "all three items")
    items = attention()
    assert (items["prompt"]["seat"], items["died"]["seat"]) == ("claude", "opencode")
    assert "Nothing is wrong" not in laptop.run("status").out

    # Neither a script on the laptop nor a person on another node is the owner.
    assert laptop.run("approve", prompt["id"], "--yes", code=None).code
    assert hub.as_person("approve", prompt["id"], "--yes", code=None).code
    assert not (workshop.project / SECRET).exists()
    laptop.as_person("approve", prompt["id"], "--yes")
    lead_reads(f"is done: {MIGRATE}")
    assert (workshop.project / SECRET).exists()
    assert laptop.as_person("deny", prompt["id"], code=None).code
    assert OWNER in server.run("audit").out

    assert "Who paints now?" in laptop.as_person("inbox").out
    laptop.as_person("attention", "dismiss", items["died"]["id"])
    eventually(lambda: not attention(), "every item to clear")
    assert announced("Bash") == 1 and not announced(SECRET) and not announced("Who paints")

    report, page = morning("report"), laptop.as_person("report").out
    print(page, *ntfy.received, sep="\n")

    def told(part, field="seat"):
        return sorted(item[field] for item in report[part]["items"])

    assert told("tasks_finished") == ["claude", "codex"]
    assert [PAINT in text for text in told("tasks_left", "text")] == [True]
    assert told("agents_started") == ["claude", "codex", "lead", "opencode"]
    assert told("agents_ended") == ["opencode"]
    assert told("waits") == ["claude"] and told("waits", "seconds")[0] >= 2
    assert "lead" in told("mail")
    assert all(title in page for title in TASKS.values()) and SECRET not in page
    assert len(page.splitlines()) <= 40
    assert "signal 9" in items["died"]["text"] and "signal 9" in page
