import os
import signal

from hypothesis import given
from hypothesis import strategies as st

from relayd.daemon.record import running_daemon
from relayd_cli.commands.send import send_command
from relayd_cli.ipc import fast_send
from relayd_cli.ipc.send import text_options
from tests.support.processes import eventually


def test_with_the_daemon_up_send_loads_no_library_and_behaves_the_same(solo):
    solo.run("up")
    traced = {"PYTHONPROFILEIMPORTTIME": "1", "RELAYD_SEAT": "alice"}
    sent = solo.run("send", "BOB", "--json", "--subject=s", stdin="héllo", env=traced)
    assert " click" not in sent.err and " apsw" not in sent.err
    (message,) = solo.json("history")
    assert (message["id"], message["from"], message["body"]) == (
        sent.json()["id"],
        "alice",
        "héllo",
    )
    assert "bob" in solo.run("send", "bobb", "hi", "--as", "alice", code=3).err
    assert "Usage" in solo.run("send", "bob", "hi", "--help").out
    assert "No such option" in solo.run("send", "bob", "--subjet", "s", code=2).err
    assert "UTF-8" in solo.run("send", "bob", b"\xff", "--as", "alice", code=2).err
    assert solo.bodies() == ["héllo"]


def test_a_send_that_a_stopped_daemon_also_runs_later_is_stored_once(solo):
    solo.run("up")
    daemon = running_daemon(solo.home).pid
    os.kill(daemon, signal.SIGSTOP)
    solo.send("alice", "bob", "once")
    os.kill(daemon, signal.SIGCONT)
    solo.send("alice", "bob", "after")
    assert eventually(solo.bodies) == ["once", "after"]


OPTIONS = [name for each in send_command.params for name in each.opts if name.startswith("--")]
ODD_WORDS = ["--key=k", "--", "-", "-h", "a", "", "--reply_to", "--seat", "--body", "--attempt"]


@given(st.lists(st.sampled_from(OPTIONS + ODD_WORDS)))
def test_the_plain_parser_agrees_with_click_or_leaves_it_the_line(arguments):
    plain = fast_send.parse_plain(arguments)
    if plain and plain.keys() <= {*text_options(), *fast_send._COMMAND_PARAMETERS}:
        parsed = send_command.make_context("send", arguments).params
        unset = {name: value if value in (False, ()) else None for name, value in parsed.items()}
        assert parsed == unset | plain


def test_every_text_field_of_a_draft_is_passed_by_name():
    assert {"subject", "summary", "reply_to", "key", "replaces", "expires"} <= {*text_options()}
    assert fast_send.parse_plain(["bob", "--new-field", "x"])["new_field"] == "x"
