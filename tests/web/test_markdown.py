"""Markdown costs little, whatever the text, and what would cost more is shown as plain text."""

import html
import re
from pathlib import Path

import pytest
from markupsafe import escape

from relayd_api.web import budget
from relayd_api.web.highlight import code
from relayd_api.web.markdown import markdown

COSTLY = {
    "a long reference, used often": "[a]: https://example.com/"
    + "x" * 50000
    + "\n\n"
    + "[a] " * 99,
    "open brackets": "[" * 99_000,
    "sparse tables": ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n") * 6,
    "a run of stars": "a" + "*" * 99_000,
    "deep quotes": ">" * 200 + " the end",
    "deep lists": "- " * 200 + "the end",
    "lazy lines in a deep quote": ">" * 50 + "a\n" * 2000,
    "a whole MiB": "**a** " * 174_000,
}


@pytest.mark.parametrize("name", COSTLY)
def test_costly_text_is_shown_whole_and_plain(name):
    assert markdown(COSTLY[name]) == f'<pre tabindex="0">{escape(COSTLY[name])}</pre>'


@pytest.mark.quick
def test_long_ordinary_markdown_is_rendered():
    docs = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
    assert markdown("".join(each.read_text() for each in docs)[:99_000]).startswith("<h1>")
    table = "| test | seconds | result |\n|---|--:|---|\n" + "| `test_a` | 1.25 | passed |\n" * 2000
    assert markdown(table).count("<tr>") == 2001
    assert markdown("[a]: https://example.com/a\n\n" + "See [a]. " * 500).count("<a ") == 500


@pytest.mark.quick
def test_once_a_page_has_used_its_time_the_rest_is_plain(monkeypatch):
    text = "**a** " * 20
    monkeypatch.setattr(budget, "_PAGE_CPU_S", -1)
    with budget.page_budget():
        assert markdown(text) == f'<pre tabindex="0">{text}</pre>'
    assert "<strong>" in markdown(text)


def visible(text):
    return html.unescape(re.sub(r"<[^>]*>", "", markdown(text))).strip()


DIFF = "--- a/x.py\n+++ b/x.py\n@@ -1,2 +1,2 @@\n def f():\n-    return 1\n+    return 2"
TRACEBACK = (
    'Traceback (most recent call last):\n  File "<a>/__init__.py", line 1, in <module>\n'
    "    f(*a, **b)\n    ~~~^^^\nKeyError: '_x_'"
)


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        DIFF,
        TRACEBACK,
        "See:\n- old\n+ new",
        "-a\n+b",
        "-    return a\n-    return b",
        "* * * * * /bin/job",
        "__init__.py and _private_ and __all__",
        "src/**/*.py, **/*.js, *.c and *.h, a/*/b/*/c, test_* or *_test",
        "2*3*4, 2**8 and 3**9, f(*args, **kwargs), char *a, *b",
        r"\\server\share\_x, ^a\.b\*$ &amp; &lt;",
        "def f():\n    if a:\n\treturn 1",
        "# build it\nmake\n#\n# then test #\nmake test\n# done",
        "# add up\ndef f():\n  # twice\n  return 2",
        "# alone #",
        ">>> 1 + 1\n2",
        "<<<<<<< ours\na\n=======\n\nb\n>>>>>>> theirs",
        "| a | b |\n|---|---|\n| 1 | 2 | 3 |",
        "| a | b |\n|---|---|\n| `x|y` | last |",
        "[1]: https://example.com/a",
    ],
    ids=lambda text: text[:20],
)
def test_code_without_a_fence_loses_no_character(text):
    assert visible(text) == visible(text.replace("\n", "\r\n")) == text


@pytest.mark.quick
def test_code_is_coloured_and_markup_keeps_its_source():
    for text in (f"Look:\n{DIFF}\n\n**Good**?", f"```diff\n{DIFF}\n```\n**Good**?"):
        shown = markdown(text)
        assert '"removed">-    return 1' in shown and '"added">+    return 2' in shown
        assert "<strong>Good</strong>" in shown and f'value="{escape(text)}"' in shown
    assert '<span class="error">KeyError' in markdown(TRACEBACK)
    assert '<span class="keyword">def' in code("def f(): ...", "src/A.PY")
    assert "<span" not in code("def f(): ...\n" * 9000, "python") + code("def", "unheard-of")
    assert visible("*a*, (**b**) **c:** ***d*** **`e`**") == "a, (b) c: d e"
    assert '<li value="7">' in markdown("3. a\n7. b") and "<ul>" in markdown("- a\n  b\n- c")
    assert visible("![](https://example.com/a)") == "!https://example.com/a"
    assert markdown("# A\n\nb\n## C\nd").startswith("<h1># A</h1>\n<p>b</p>\n<h2>C</h2>")
    assert "button" not in markdown("Plain\nwords")
