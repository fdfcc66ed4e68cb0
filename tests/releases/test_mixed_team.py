"""Old and new nodes in one team: each kind of work, both ways, with each as the hub.

To cover a new feature, add a test that takes `pair`.
"""

import pytest

import relayd
from tests.support.control import held, reaches
from tests.support.fleet import Fleet
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.support.releases import machine_running
from tests.support.tmux import Tmux

pytestmark = pytest.mark.long


@pytest.fixture(scope="module", params=["old hub", "new hub"])
def team(request, release, tmp_path_factory):
    """The nodes `old` and `new` dial only the hub. Each has a seat that is named after it."""
    fleet = Fleet(tmp_path_factory.mktemp("team"))
    request.addfinalizer(fleet.close)
    is_old = request.param == "old hub"
    hub = machine_running(fleet, "hub", release) if is_old else fleet.machine("hub")
    nodes = {"old": machine_running(fleet, "old", release), "new": fleet.machine("new")}
    hub.run("team", "create", "shop")
    for name, machine in nodes.items():
        machine.join(hub)
        machine.run("seat", "add", f"{name}-seat")
        machine.seat = f"{name}-seat"
        machine.version = release.version if name == "old" else relayd.__version__
    for machine in nodes.values():
        eventually(lambda m=machine: {"old-seat", "new-seat"} <= m.seats().keys(), "the seats")
    return {"hub": hub, **nodes}


@pytest.fixture(params=["old to new", "new to old"])
def pair(request, team):
    return [team[name] for name in request.param.split(" to ")]


def test_mail_and_receipts(pair):
    here, there = pair
    sent = here.send(here.seat, there.seat, "a question, café")
    eventually(lambda: here.receipts(sent) == {there.seat: "replicated"}, "delivery")
    assert sent in [each["id"] for each in there.json("inbox", "--as", there.seat)]
    there.run("ack", sent, "--as", there.seat)
    there.send(there.seat, here.seat, "an answer", "--reply-to", sent)
    eventually(lambda: len(here.json("thread", sent)) == 2, "the answer")
    assert [each["body"] for each in here.json("thread", sent)] == ["a question, café", "an answer"]
    assert here.receipts(sent) == {there.seat: "acked"}


def test_scheduled_mail_reaches_an_old_node(team):
    team["new"].run("schedule", "add", "old-seat", "on time", "--in", "0.1s", "--as", "new-seat")
    eventually(lambda: "on time" in team["old"].bodies(), "the scheduled message")


def test_an_old_nodes_waiting_agent_is_listed(team):
    new, old = team["new"], team["old"]

    def waiting():
        return [item["seat"] for item in new.json("attention") if item["kind"] == "prompt"]

    with Tmux(old) as tmux:
        agent = tmux.agent(dialog=True)
        old.run("seat", "claim", "at-a-dialog", "--pid", str(agent.pid))
        eventually(lambda: waiting() == ["at-a-dialog"], "the prompt")
        agent.set(dialog=False)
        eventually(lambda: not waiting(), "the prompt to clear")


def test_tasks(pair):
    here, there = pair
    task = here.json("task", "add", f"from {here.name}", "--as", here.seat)["id"]
    eventually(lambda: there.run("task", "show", task, code=None).code == 0, "the task")
    there.run("task", "claim", task, "--as", there.seat, "--confirm")
    for machine in pair:
        eventually(lambda m=machine: m.json("task", "show", task)["owner"], "the claim")
        eventually(lambda m=machine: not m.json("task", "show", task)["provisional"], "answers")
    there.run("task", "note", task, "half way", "--as", there.seat)
    there.run("task", "done", task, "--as", there.seat)
    eventually(lambda: here.json("task", "show", task)["state"] == "done", "its end")
    assert "half way" in here.run("task", "show", task).out

    def lags():
        return {each["lag"] for each in here.json("status")["teams"][0]["nodes"]}

    eventually(lambda: lags() == {0}, "every node to be shown level")


def test_rooms(pair):
    here, there = pair
    room = here.json("room", "create", f"{here.name}-room")["id"]
    here.run("room", "join", room, "--as", here.seat)
    eventually(lambda: not there.run("room", "join", room, "--as", there.seat, code=None).code)
    there.run("room", "post", room, "hello, room", "--as", there.seat)
    eventually(lambda: "hello, room" in here.run("room", "history", room).out, "the post")


def test_presence_and_control(pair):
    here, there = pair
    seat, asking = f"agent-on-{there.name}", ("--as", here.seat)
    reaches(here, there)
    with Tmux(there) as tmux:
        agent = tmux.agent()
        there.run("seat", "claim", seat, "--pid", str(agent.pid))
        eventually(lambda: here.seats().get(seat, {}).get("presence") == "idle", "its presence")
        here.run("peek", seat, *asking, code=4)
        there.run("policy", "add", "allow", "--op", "*", "--from", "*@*", "--target", seat)
        assert "for shortcuts" in here.run("peek", seat, *asking).out
        here.run("poke", seat, "carry on", *asking)
        eventually(lambda: "carry on" in "".join(agent.submitted), "the poke")
        assert here.json("stop", seat, *asking)["outcome"] == "stopped"


def test_a_spawn_works_both_ways_and_a_prompt_needs_the_new_release(pair):
    here, there = pair
    seat = f"spawned-on-{there.name}"
    asked = ("spawn", "idler", "--name", seat, "--node", there.name, "--as", here.seat)
    with open(there.home.config, "a") as config:
        config.write('\n[agent.idler]\nargv = ["sleep", "300"]\n')
    there.run("team", "create", "shop", "--project", there.folder)
    there.run("policy", "add", "allow", "--op", "*", "--from", "*@*", "--target", seat)
    reaches(here, there)
    if there.name == "old":
        assert "old needs upgrading" in here.run(*asked, "--prompt", "go on", code=2).err
    assert here.json(*asked)["outcome"] == "spawned"


def test_a_request_on_an_old_node_cannot_be_answered_from_a_new_one(team):
    old, new = team["old"], team["new"]
    old.run("policy", "add", "ask", "--op", "spawn", "--from", "*@*", "--target", "asked-for")
    reaches(new, old)
    asked = ("spawn", "claude", "--name", "asked-for", "--node", "old", "--as", new.seat)
    request = held(asking := new.start(*asked))
    eventually(lambda: "old needs upgrading" in new.as_person("deny", request, code=None).err)
    old.run("deny", request)
    assert asking.finish().code == 4


def test_an_old_node_reads_urgent_mail_and_sees_past_a_limited_seat(team):
    old, new = team["old"], team["new"]
    sent = new.send(new.seat, old.seat, "at once", "--urgent")
    eventually(lambda: sent in [each["id"] for each in old.json("inbox", "--as", old.seat)])
    agents = [Puppet(new, env={"RELAYD_SEAT": name}) for name in ("spent", "well")]
    agents[0].hook("SessionStart")
    agents[0].hook("StopFailure", error="rate_limit", last_assistant_message="Resets at 5pm")
    eventually(lambda: "Resets at 5pm" in old.seats().get("spent", {}).get("reason", ""))
    agents[1].hook("SessionStart")
    eventually(lambda: old.seats().get("well", {}).get("presence") == "idle")
    assert new.seats()["spent"]["presence"] == "limited"
    for agent in agents:
        agent.exit()


def test_status_names_the_other_version_as_no_fault(team, release):
    def versions(machine):
        return {n["name"]: n["version"] for n in machine.json("status")["teams"][0]["nodes"]}

    wanted = {"old": release.version, "new": relayd.__version__}
    for name in wanted:
        eventually(lambda n=name: wanted.items() <= versions(team[n]).items(), "the versions")
    assert f"old runs relayd {release.version}" in team["new"].run("status", "--check").out
    for machine in team.values():
        machine.run("status", "--check")
        machine.run("verify")
