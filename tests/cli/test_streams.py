"""Exit codes say what happened, whatever has become of stdin, stdout and stderr."""

import os

import pytest

BROKEN = ["closed", "full", "unread pipe"]


def run_broken(machine, descriptor, how, *arguments):
    if how == "full" and not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    if how != "unread pipe":
        redirect = f'exec "$@" {descriptor}>' + ("&-" if how == "closed" else "/dev/full")
        return machine.spawn(["sh", "-c", redirect, "sh", *machine.command, *arguments]).finish()
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        return machine.start(*arguments, **{("stdout", "stderr")[descriptor - 1]: pipe}).finish()


@pytest.mark.parametrize("how", BROKEN)
def test_what_was_done_succeeds_and_what_was_not_printed_fails(solo, how):
    def code(*arguments):
        done = run_broken(solo, 1, how, *arguments)
        assert "Internal error" not in done.err and "Traceback" not in done.err
        return done.code

    assert code("send", "bob", "one", "--as", "alice") == 0
    assert code("send", "--as", "alice", "--json", "--", "bob", "two") == 0
    assert code("seat", "add", "carol") == code("task", "add", "mend", "--as", "bob") == 0
    assert code("inbox", "--as", "bob") == code("inbox", "--json", "--as", "bob") == 1
    assert code("whoami", "--as", "bob") == code("team", "invite") == code("--help") == 1
    assert [each["body"] for each in solo.json("inbox", "--as", "bob")][:2] == ["one", "two"]


@pytest.mark.parametrize("how", BROKEN)
def test_a_lost_remark_changes_no_exit_code(solo, how):
    for code, arguments in [
        (0, ["inbox", "--as", "bob"]),
        (2, ["inbox", "--wrong"]),
        (3, ["send", "nobody", "hello", "--as", "alice"]),
        (5, ["wait", "--timeout", "0.01", "--as", "bob"]),
    ]:
        done = run_broken(solo, 2, how, *arguments)
        assert (done.code, done.out) == (code, "")


def test_with_every_stream_closed_no_file_takes_their_place(solo):
    closed = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *solo.command]
    assert solo.spawn([*closed, "send", "bob", "hello", "--as", "alice"]).finish().code == 0
    assert solo.spawn([*closed, "inbox", "--as", "bob"]).finish().code == 1
    assert solo.spawn([*closed, "up"]).finish().code == 0
    assert solo.seats()["bob"]["unread"] == 1
    solo.run("verify")
