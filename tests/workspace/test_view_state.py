import pytest

from relayd_cli.workspace.view_state import ViewStateReader


@pytest.mark.quick
def test_the_lists_follow_new_mail_and_show_it_as_text_without_reading_it(solo):
    reader = ViewStateReader()
    with solo.open() as node:
        assert reader.look(node, None).lists["mail"] == []
        sent = solo.send("alice", "bob", "[bold]hello\x1b[2J")
        [row] = reader.look(node, None).lists["mail"]
    assert "[bold]hello" in row.detail.plain and "\x1b" not in row.detail.plain
    assert solo.receipts(sent) != {"bob": "read"}
