import pytest

from relayd.common.text import one_line
from relayd.mail import messages
from relayd.mail.sending import first_line
from tests.support.mail import send

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "body",
    [
        "\x1b[32mPlease\x1b[0m look",
        "\x1b[1;38:2::255:0:0mPle\x1b(B\x1b[mase look\x1b[K\r\nmore",
        "\x1b[2J\x1b[H\n\x1b[?25l \nPlease look",
        "\x1b]0;a title\x07Please look",
        "\x1b]8;;https://example.com\x1b\\Please\x1b]8;;\x1b\\ look",
        "\x9b31mPlease \x1bP1$r0m\x1b\\look\x1b7",
        "\x1b[0m" * 1000 + "Please look\x1b[3",
        "\ufeff\n\nPlease look",
    ],
    ids=range(8),
)
def test_a_subject_is_the_words_alone(body):
    assert first_line(body) == "Please look"


def test_text_that_only_looks_like_an_escape_is_kept():
    assert one_line("a[32m b]0;c") == "a[32m b]0;c"
    assert one_line("\x1b]no end") == "no end"


def test_the_body_keeps_the_escapes_that_the_subject_and_summary_lose(team):
    text = "\x1b[31mtwo\x1b[0m\nlines"
    sent = send(team, "alice", "bob", text, subject=text, summary=text)
    stored = messages.get(team.node, sent.id)
    assert (stored.subject, stored.summary, stored.body) == ("two lines", "two\nlines", text)
