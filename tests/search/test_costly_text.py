"""Bodies on which search and redaction once took minutes or hours."""

import sys
import unicodedata

import pytest

from relayd.export.secrets import secrets_in
from relayd.search import tokenizer

pytestmark = pytest.mark.quick


def test_no_long_run_of_combining_marks_is_normalized_at_once(monkeypatch):
    def is_mark(character):
        return unicodedata.combining(unicodedata.normalize("NFKD", character)[0])

    marks = "".join(filter(is_mark, map(chr, range(sys.maxunicode + 1))))
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda f, text: lengths.append(len(text)) or normalize(f, text)
    )
    folded = tokenizer.fold(f"Café{marks * 20} Été")
    assert folded.startswith("cafe") and folded.endswith(" ete") and max(lengths) < 100


def test_a_phrase_is_found_after_a_long_word_that_holds_it():
    assert tokenizer.Phrase("aa").find("a" * 100_000 + " aa") == (100_001, 100_003)
    assert tokenizer.Phrase("aa").find("baa東aa") == (4, 6)


@pytest.mark.parametrize("filler", ["token" + " " * 3900, "AKIA" * 1000, "PRIVATE KEY" * 400])
def test_a_secret_is_found_in_its_place_after_costly_text(filler):
    before, secret = "-----BEGIN " + filler * 25 + "\n.     ", "ghp_" + "a1" * 18
    spans = set(secrets_in(f"{before}{secret}     and more"))
    assert (len(before), len(before + secret), "GitHub Token") in spans
