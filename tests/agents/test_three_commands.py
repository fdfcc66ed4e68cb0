"""The README's path, from a laptop to real agents on two bare accounts."""

import re
import shlex
import shutil

import pytest

from relayd.seats.caller import user_name
from tests.support.accounts import bare_account, ssh_for
from tests.support.agents import AGENTS
from tests.support.model import ANSWER, call
from tests.support.processes import eventually, program
from tests.support.sshd import forget_logins

pytestmark = pytest.mark.long
NOTICE = "] Mail from"


def bare_server(fleet, desk_at, name):
    """It has no relayd and no project. Only an interactive shell has the agent and its key."""
    programs = {"claude": AGENTS / "claude", "node": program("node")}
    account = bare_account(fleet, name, programs, noise="echo Welcome")
    usual = set(account.env)
    desk = desk_at(account)
    desk.project.rmdir()
    for other_agent in (".codex", ".config/opencode"):
        shutil.rmtree(account.folder / other_agent)
    desk.write(".claude/settings.json", {"permissions": {"ask": ["Bash"]}})
    with open(account.folder / ".bashrc", "a") as bashrc:
        for variable in account.env.keys() - usual:
            bashrc.write(f"export {variable}={shlex.quote(account.env[variable])}\n")
    return desk


def git(machine, folder, *arguments):
    author = ("-c", "user.name=Ann", "-c", "user.email=ann@example.com")
    done = machine.spawn([program("git"), *author, *arguments], cwd=folder).finish()
    assert done.code == 0, done.err


def ask_for_the_port(results):
    return call("send", to="tester", body="Which port?") if "the port" in results[0] else None


def answer(results):
    asked = re.search(r"--- message (\w+)", results[0])[1]
    return call("send", to="builder", body="Port 8080.", reply_to=asked)


def test_three_commands_reach_a_worker_on_each_server_and_they_outlast_the_laptop(fleet, desk_at):
    laptop = fleet.machine("laptop")
    east, west = (bare_server(fleet, desk_at, name) for name in ("east", "west"))
    workers = {"builder": east, "tester": west}
    ssh = ssh_for(fleet, east.machine, west.machine)
    (shop := laptop.folder / "shop").mkdir()
    (shop / "cart.py").write_text("total = 0\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add a cart"]):
        git(laptop, shop, *arguments)

    def person(*arguments):
        done = laptop.as_person(*arguments)
        print("$ relayd", *arguments, f"\n{done.err}{done.out}")
        return done

    person("team", "create", "shop", "--project", shop)
    for seat, desk in workers.items():
        name = desk.machine.name
        everything = ("--install", "--setup", "--project", "~/shop", "--own", "--yes")
        person("peer", "add", name, *everything, "--name", name, "--ssh", ssh)
        person("spawn", "claude", "--name", seat, "--node", name, "--prompt", "Get ready")
        assert (desk.project / "cart.py").read_text() == "total = 0\n"
        eventually(lambda d=desk: d.model.said("Get ready"), f"{seat} to be prompted", 60)
        eventually(lambda s=seat: ANSWER in person("peek", s).out, f"{seat} to answer")
        desk.await_seat(seat, presence="idle")

    east.model.on(NOTICE, call("inbox"), ask_for_the_port)
    west.model.on(NOTICE, call("inbox"), answer)
    laptop.run("down")
    east.machine.as_person("send", "builder", "Find out the port")
    eventually(lambda: east.model.said("Port 8080.", "result"), "the builder to be answered", 90)
    assert "Which port?" not in laptop.bodies()

    east.await_seat("builder", presence="idle")
    east.model.on("Migrate", call("shell", command="touch migrated"))
    laptop.run("up")
    eventually(lambda: "Port 8080." in laptop.bodies(), "the laptop to catch up", 60)
    person("poke", "builder", "Migrate the orders")
    (prompt,) = eventually(lambda: person("approvals", "--json").json(), "the prompt", 60)
    assert prompt["node"] == "east" and not (east.project / "migrated").exists()
    person("approve", prompt["id"], "--yes")
    eventually((east.project / "migrated").exists, "the command to run")
    assert f"{user_name()}@laptop" in east.machine.run("audit").out

    forget_logins(laptop)
    seated = {seat: desk.binding(seat).agent for seat, desk in workers.items()}
    person("peer", "upgrade")
    forget_logins(laptop)
    checked = person("doctor", "--fleet").out
    assert "east" in checked and "west" in checked
    assert {seat: desk.binding(seat).agent for seat, desk in workers.items()} == seated
    for seat in workers:
        person("stop", seat)
