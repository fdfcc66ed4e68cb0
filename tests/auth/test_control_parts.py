"""The rules, the chain and the seal, which do no I/O."""

from itertools import permutations

import msgspec
import pytest

from relayd_auth import hash_chain
from relayd_auth.keys import SigningKey
from relayd_auth.policy import ANY, AccessRequest, PolicyRule, deciding_rule
from relayd_auth.secure_channel import EphemeralKey

pytestmark = pytest.mark.quick
ASKED = AccessRequest("peek", "team", "ann", "node", "bob")


@pytest.mark.parametrize("effects", [("deny", "ask", "allow"), ("ask", "allow")])
def test_the_strongest_rule_decides_in_any_order(effects):
    rules = [
        PolicyRule(effects[0], AccessRequest(*[ANY] * 5)),
        *(PolicyRule(e, ASKED) for e in effects[1:]),
    ]
    assert {deciding_rule(order, ASKED, 0).effect for order in permutations(rules)} == {effects[0]}


@pytest.mark.parametrize("part", AccessRequest.__struct_fields__)
def test_every_part_must_match(part):
    other = msgspec.structs.replace(ASKED, **{part: "other"})
    assert deciding_rule([PolicyRule("allow", ASKED)], other, 0) is None


def test_a_rule_ends_at_its_moment():
    rules = [PolicyRule("deny", ASKED, expires=10), PolicyRule("allow", ASKED)]
    assert [deciding_rule(rules, ASKED, now).effect for now in (9.9, 10)] == ["deny", "allow"]


def chain_of(key, texts):
    links, head = [], hash_chain.ChainHead()
    for text in texts:
        links.append(link := hash_chain.extend(key, head, text))
        head = hash_chain.ChainHead(link.number, link.digest)
    return links, head


def test_a_chain_written_again_is_found():
    key = SigningKey.generate()
    links, head = chain_of(key, "ab")
    assert list(hash_chain.find_faults(key.public, links, head)) == []
    by_another, its_head = chain_of(SigningKey.generate(), "x")
    assert "not signed" in next(hash_chain.find_faults(key.public, by_another, its_head))
    assert "not the one" in next(hash_chain.find_faults(key.public, chain_of(key, "xb")[0], head))


def test_a_sealed_message_opens_once_unaltered_and_only_for_its_reader():
    ours, theirs = EphemeralKey(), EphemeralKey()
    writer, reader = (
        ours.derive_channel(theirs.public, b"team"),
        theirs.derive_channel(ours.public, b"team"),
    )
    sealed = writer.encrypt(b"secret")
    assert b"secret" not in sealed
    for wrong in (
        writer,
        EphemeralKey().derive_channel(ours.public, b"team"),
        theirs.derive_channel(ours.public, b"other"),
    ):
        with pytest.raises(ValueError, match="altered"):
            wrong.decrypt(sealed)
    for at in range(len(sealed)):
        with pytest.raises(ValueError, match=r"altered|replayed"):
            reader.decrypt(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :])
    assert reader.decrypt(sealed) == b"secret"
    with pytest.raises(ValueError, match="replayed"):
        reader.decrypt(sealed)
