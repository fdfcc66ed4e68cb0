"""The rules, the chain and the seal, which do no I/O."""

from itertools import permutations

import msgspec
import pytest

from relayd_auth import chain
from relayd_auth.keys import SigningKey
from relayd_auth.policy import ANY, Question, Rule, deciding_rule
from relayd_auth.sealing import Half

ASKED = Question("peek", "team", "ann", "node", "bob")


@pytest.mark.parametrize("effects", [("deny", "ask", "allow"), ("ask", "allow")])
def test_the_strongest_rule_decides_in_any_order(effects):
    rules = [Rule(effects[0], Question(*[ANY] * 5)), *(Rule(e, ASKED) for e in effects[1:])]
    assert {deciding_rule(order, ASKED, 0).effect for order in permutations(rules)} == {effects[0]}


@pytest.mark.parametrize("part", Question.__struct_fields__)
def test_every_part_must_match(part):
    other = msgspec.structs.replace(ASKED, **{part: "other"})
    assert deciding_rule([Rule("allow", ASKED)], other, 0) is None


def test_a_rule_ends_at_its_moment():
    rules = [Rule("deny", ASKED, expires=10), Rule("allow", ASKED)]
    assert [deciding_rule(rules, ASKED, now).effect for now in (9.9, 10)] == ["deny", "allow"]


def chain_of(key, texts):
    links, head = [], chain.Head()
    for text in texts:
        links.append(link := chain.extend(key, head, text))
        head = chain.Head(link.number, link.digest)
    return links, head


def test_a_chain_written_again_is_found():
    key = SigningKey.generate()
    links, head = chain_of(key, "ab")
    assert list(chain.faults(key.public, links, head)) == []
    by_another, its_head = chain_of(SigningKey.generate(), "x")
    assert "not signed" in next(chain.faults(key.public, by_another, its_head))
    assert "not the one" in next(chain.faults(key.public, chain_of(key, "xb")[0], head))


def test_a_sealed_message_opens_once_unaltered_and_only_for_its_reader():
    ours, theirs = Half(), Half()
    writer, reader = ours.join(theirs.public, b"team"), theirs.join(ours.public, b"team")
    sealed = writer.close(b"secret")
    assert b"secret" not in sealed
    for wrong in (writer, Half().join(ours.public, b"team"), theirs.join(ours.public, b"other")):
        with pytest.raises(ValueError, match="altered"):
            wrong.open(sealed)
    for at in range(len(sealed)):
        with pytest.raises(ValueError, match=r"altered|replayed"):
            reader.open(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :])
    assert reader.open(sealed) == b"secret"
    with pytest.raises(ValueError, match="replayed"):
        reader.open(sealed)
