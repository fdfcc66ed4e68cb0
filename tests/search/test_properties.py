import random
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from relayd_auth.errors import BadInput

SHARING = settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
FIELDS = "from to team node subject after before id thread is".split()  # noqa: SIM905
NASTY = [*'"-:*^(){}@#~ \0\ud800\u0301\u00b4§東a1/.', "OR", "7d", "0001-01-01", "9999/12/31"]


def test_no_query_raises_anything_but_bad_input(desk):
    desk.send('a "1" 東 -:*^(){}@#~ §')
    piece = st.sampled_from([*NASTY, "unread", "shop", "solo"]) | st.text(max_size=3)
    field = st.sampled_from(["", "", "-", *(f"{m}{f}:" for f in FIELDS for m in ("", "-"))])
    term = st.tuples(field, st.lists(piece, max_size=4).map("".join)).map("".join)

    @SHARING
    @given(st.lists(term, max_size=3).map(" ".join))
    def ask(query):
        with suppress(BadInput):
            desk.hits(query)

    ask()


# As written, and as it should compare. The scan below shares no code with the search.
SPELLINGS = {"a": "a", "B": "b", "é": "e", "E": "e", "ß": "ss", "東": "東", "京": "京"}
SPELLINGS |= {sign: sign for sign in "+/_"}


def holds(text, term):
    text, term = (f" {''.join(SPELLINGS.get(c, c) for c in each)} " for each in (text, term))
    term = term.strip()
    return any(
        text.startswith(term, at)
        and not {text[at - 1], term[0]} <= set("abes")
        and not {term[-1], text[at + len(term)]} <= set("abes")
        for at in range(1, len(text))
    )


def test_results_are_those_of_a_plain_scan(desk):
    pick, mail = random.Random(0), []
    with desk.node.transaction():
        for at_ms in pick.sample(range(1000, 10**9), 100):
            subject, body = ("".join(pick.choices([*SPELLINGS, *"   "], k=k)) for k in (5, 25))
            sender = pick.choice(["alice", "bob"])
            sent = desk.send(body, sender, subject=subject, at_ms=at_ms)
            mail.append((at_ms, sent.hex(), sender, subject, body))
    mail.sort(reverse=True)
    text = st.text(list(SPELLINGS), min_size=1, max_size=3)
    term = st.tuples(st.booleans(), st.sampled_from(["", "subject:"]), text) | st.tuples(
        st.booleans(), st.just("from:"), st.sampled_from(["alice", "bob"])
    )

    def has(field, value, sender, subject, body):
        if field == "from:":
            return sender == value
        return holds(subject, value) or (not field and holds(body, value))

    @SHARING
    @given(st.lists(term, min_size=1, max_size=3), st.sampled_from([3, 10, 0]))
    def compare(terms, limit):
        query = " ".join(f'{"-" * (not wanted)}{field}"{value}"' for wanted, field, value in terms)
        expected = [
            sent
            for _, sent, *message in mail
            if all(has(field, value, *message) == wanted for wanted, field, value in terms)
        ]
        assert [hit.id for hit in desk.hits(query, limit)] == expected[: limit or None]

    compare()
