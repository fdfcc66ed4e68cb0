"""Which names count in a received event, whatever this interpreter knows of Unicode."""

import sys
import unicodedata

import pytest

from relayd.common import names
from relayd.rooms.events import RoomOpened
from relayd.teams.directory import find_team
from relayd.teams.events import NodeAdmitted
from relayd_auth.errors import BadInput
from relayd_auth.keys import SigningKey

NEW = "\U00031350"  # a letter since Unicode 15, which Python 3.11 does not know
UNASSIGNED = "\U00050000"


@pytest.mark.parametrize("name", [NEW, f"a{UNASSIGNED}", "é", "हिन्दी", "ǰ", "한글", "a.b_c-1"])
@pytest.mark.quick
def test_a_name_counts(name):
    names.require_canonical(name, "node")
    assert names.parse_foreign_name(f" {name} ", "node") == name


@pytest.mark.parametrize(
    "name",
    [
        *("", "-", "\ufe0f", "a" * 65, "A", "É", "e\u0301", "\uff41", "\U0001ccd6"),
        *(f"a{c}b" for c in "@~ \n\x1b\x9b\u202e\u2066\u200b\u2028\uff20\u3164\U000e0041\uffff"),
    ],
)
@pytest.mark.quick
def test_a_name_that_could_act_or_pose_does_not(name):
    with pytest.raises(BadInput):
        names.require_canonical(name, "node")


@pytest.mark.quick
def test_a_new_name_is_made_of_letters_that_this_interpreter_knows():
    with pytest.raises(BadInput):
        names.parse_name(f"a{UNASSIGNED}", "seat")


def test_every_character_that_format_1_accepted_still_counts():
    for character in map(chr, range(sys.maxunicode + 1)):
        if unicodedata.category(character)[0] in "LMN":
            name = names.fold(f"a{character}")
            if all(unicodedata.category(c)[0] in "LMN" for c in name):
                names.require_canonical(name, "node")


@pytest.mark.parametrize("title", [" a", "a ", "a  b", "a\nb", "a\u00a0b", "a\u202eb", "a\x1b"])
@pytest.mark.quick
def test_the_name_of_a_room_is_one_line(title):
    RoomOpened(f"Plans for {NEW}!").check()
    with pytest.raises(BadInput):
        RoomOpened(title).check()


def test_a_node_with_a_new_letter_is_a_member_that_can_be_removed(fleet):
    machine = fleet.machine("old")
    machine.run("team", "create", "shop")
    with machine.open() as node:
        node.record(find_team(node, "shop").id, NodeAdmitted(SigningKey.generate().public, NEW))

    def members():
        return [each["name"] for each in machine.json("status")["teams"][0]["nodes"]]

    assert members() == ["old", NEW]
    machine.run("team", "remove-node", NEW)
    assert members() == ["old"]
