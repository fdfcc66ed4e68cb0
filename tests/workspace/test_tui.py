import pytest

from relayd.mail import sending
from relayd.seats.caller import Caller, identify
from relayd.tasks import claims, updates
from relayd.tasks.model import Handover
from tests.support.control import Site, held
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.support.workspace import Person, define_agents

HOSTILE = "[bold]x[/nope] \x1b[2J"


@pytest.fixture
def site(fleet):
    made = Site(fleet.machine("desk"))
    define_agents(made.machine)
    with made.tmux:
        yield made


def test_first_use_launch_preview_attach_arrange_and_quit(site):
    settings = site.machine.folder / ".claude/settings.json"
    settings.parent.mkdir()
    person = Person(site.tmux)
    person.enter("relayd")
    person.sees("Set up your agents?", "create ~/.claude/settings.json")
    person.press("Tab", "Tab", "Enter")
    person.sees("Launch an agent", "~/project")
    person.enter("~/my $hop #1")
    person.sees("home is account-home [red]as typed[/]", "live")
    assert site.json("status")["teams"][0]["projects"] == [f"{site.machine.folder}/my $hop #1"]
    assert not settings.exists()
    assert ("peek", "allowed", "shown") in site.story("home")

    for word in ("once", "twice"):
        person.press("a")
        person.sees("home@desk", "Ctrl-\\ leaves")
        person.enter(word)
        person.sees(f"heard {word.upper()}")
        person.press("C-\\")
        person.sees("Approvals", f"heard {word.upper()}")

    person.press("n")
    person.sees("Launch an agent", "home-2")
    person.press("Tab", "Tab", "Enter")
    person.sees("work")
    person.press("Down", "Enter")
    person.sees("Seat    work")
    person.press("Tab", "Enter")
    person.sees("work is account-work", but_not="Launch an agent")
    person.press("g")
    person.sees("home is account-home", "work is account-work", "next pane")
    person.press("C-]")
    person.enter("right")
    person.sees("heard RIGHT")
    person.press("C-\\")
    person.sees("Approvals", "work is account-work", "heard RIGHT")

    person.press("s")
    person.sees("This ends the agent in work")
    person.press("Tab", "Enter")
    person.sees("offline")
    person.press("7")
    person.sees("killed by signal", "running")
    person.press("q")
    person.sees("ready>", but_not="Approvals")
    assert site.json("seat", "history", "home")[0]["ended"] is None

    person.enter("relayd")
    person.sees("heard TWICE", "live", but_not="Set up")


def test_setup_is_applied_on_consent_and_a_bad_launch_keeps_what_was_typed(site):
    (site.machine.folder / ".claude").mkdir()
    (site.machine.folder / "file").touch()
    person = Person(site.tmux)
    person.enter("relayd")
    person.sees("Set up your agents?")
    person.press("Tab", "Enter")
    person.sees("Launch an agent")
    assert "relayd" in (site.machine.folder / ".claude/settings.json").read_text()
    person.enter("file/[b]")
    person.sees("Folder  file/[b]", "Name another")
    assert site.json("status")["teams"] == []


def test_pages_are_live_show_text_as_it_is_and_mark_nothing_read(site):
    project = site.machine.folder / "shop"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    site.machine.spawn([*git, "init", project]).finish()
    site.machine.spawn([*git, "commit", "--allow-empty", "-m", "Begin"], cwd=project).finish()
    site.run("team", "create", "shop", "--project", project)
    site.run("seat", "add", "boss")
    agent = site.agent("builder")
    person = Person(site.tmux)
    person.enter("relayd")
    person.sees("? for shortcuts")
    person.press("p")
    person.sees("Poke builder")
    person.enter("run [the] tests")
    eventually(lambda: any("run [the] tests" in line for line in agent.submitted))
    person.press("3")
    person.sees("No mail yet")
    with site.machine.open() as node:
        site.run("seat", "add", "idle")
        boss = identify(node, Caller(seat="boss"))
        sent = sending.send(boss, sending.Draft(to="idle", body=HOSTILE, subject="[/red]hello"))
        task = updates.add(boss, updates.Edit(title="Mend [/the] till")).id
        claims.claim(boss, task)
        claims.hand_over(boss, task, Handover(state=HOSTILE, next_action="Count [b]coins"))
    person.sees("[/red]hello", "[bold]x[/nope] \\x1b[2J")
    person.press("5")
    person.sees("Count [b]coins", "[bold]x[/nope] \\x1b[2J")
    person.press("2")
    person.sees("this node")
    person.press("4")
    person.sees("Mend [/the] till", "handed over", "Launch for task")
    person.press("l")
    person.sees("The project's folder", "Task    Mend [/the] till")
    person.press("Tab", "Tab", "Tab", "Enter")
    person.sees("A Git worktree")
    person.press("Down", "Enter")
    person.sees("In      A Git worktree")
    person.press("Tab", "Enter")
    person.sees("home is account-home")
    assert site.json("seat", "history", "home")[0]["folder"] != str(project)
    person.press("4")
    person.sees("active  home")
    assert site.machine.receipts(sent.id)["idle"] != "read"
    assert site.machine.seats()["idle"]["unread"] == 1

    site.rule("ask", "poke")
    person.press("6")
    for key, verb, code in (("d", "Deny", 4), ("y", "Approve", 0)):
        asking = site.start("poke", "builder", f"{verb} [/b]\u200bthis", "--as", "boss")
        request = held(asking)
        person.sees("Approvals (1)", request)
        person.press(key)
        person.sees(f"{verb} {request}?", f"{verb} [/b]\\u200bthis")
        person.press("Tab", "Enter")
        assert asking.finish().code == code
    assert ["Approve" in line for line in agent.submitted[1:]] == [True]

    site.run("down")
    person.sees("the daemon is down")
    person.press("u")
    person.sees("Approvals", but_not="the daemon is down")


def test_another_machine_is_peeked_only_when_asked_and_once_if_its_policy_asks(fleet):
    near, far = map(Site, fleet.line(near="boss", far="builder"))
    far.run("up")
    with near.tmux, far.tmux:
        far.agent("builder")
        far.rule("ask", "peek")
        person = Person(near.tmux, size=(160, 40))
        person.enter("relayd")
        person.sees("Press v to see its screen")
        assert far.story("builder") == []
        person.press("v")
        person.sees("Waiting for a person on far")
        far.approve(far.json("approvals")[0]["id"])
        person.sees("? for shortcuts", "approved once")
        person.press("a")
        person.sees("no SSH link to far")
        assert far.story("builder") == [("peek", "approved", "shown")]


def test_a_script_and_an_agent_get_the_help(solo):
    assert "Usage:" in solo.run(code=2).err
    agent = Puppet(solo)
    at_a_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    assert "Usage:" in agent.call(["python", "-c", at_a_terminal, "relayd"]).out
    refused = agent.call(["python", "-c", at_a_terminal, "relayd", "attach", "bob"])
    assert "Only a person" in refused.out


def test_mail_is_written_read_and_answered_and_a_task_is_added(site):
    site.run("team", "create", "shop")
    site.run("seat", "add", "bob")
    person = Person(site.tmux)
    person.enter("relayd")
    person.sees("bob", "Write")
    person.press("3", "w")
    person.sees("Write mail")
    person.enter("bo")
    person.enter("Plan")
    person.enter("q [b]one two")
    person.sees("q [b]one two")
    person.press("C-s")
    person.sees("has no seat 'bo'", "q [b]one two")
    person.press("BTab", "BTab")
    person.enter("bob")
    person.sees("To      bob")
    person.press("C-s")
    person.sees("Stored", but_not="Write mail")
    [asked] = site.json("inbox", "--as", "bob")
    assert (asked["person"], asked["subject"], asked["body"]) == (True, "Plan", "q [b]one two\n")

    answer = site.json("reply", asked["id"], HOSTILE, "--as", "bob")["id"]
    person.sees("new ")
    person.press("Up")
    person.sees(f"Message {answer[:12]}")
    person.press("Enter")
    person.sees("In reply to", "[bold]x[/nope] \\x1b[2J")
    person.press("Tab", "Enter")
    person.sees("Reply to bob")
    assert list(site.machine.receipts(answer).values()) == ["read"]
    person.enter("Go on")
    person.sees("Go on")
    person.press("Tab", "Enter")
    eventually(lambda: site.json("thread", answer)[-1]["subject"] == "Go on")

    person.sees("Approvals", but_not="Reply to bob")
    person.press("4")
    person.sees("Add task")
    person.press("+")
    person.sees("Add a task")
    person.enter("Mend the till")
    person.enter("bob")
    person.sees("For     bob")
    person.press("C-s")
    person.sees("Added the task", "Mend the till")
    assert [(t["title"], t["assignee"]) for t in site.json("task", "list")] == [
        ("Mend the till", "bob")
    ]
