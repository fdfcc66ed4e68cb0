import gzip
import json
import re
from pathlib import Path

import pytest

from relayd.store.node import STORE_VERSION
from relayd.store.payloads import all_features
from tests.formats.sample import HERE, KEY, contents

pytestmark = pytest.mark.quick


def holding(fleet, version):
    machine = fleet.machine("old", init=False)
    machine.home.create()
    KEY.save(machine.home.key)
    packed = (HERE / f"store-{version}.db.gz").read_bytes()
    Path(machine.home.store).write_bytes(gzip.decompress(packed))
    return machine


def only_fields_of(old, new):
    """Fields may be added."""
    if isinstance(old, dict):
        return {name: only_fields_of(old[name], new[name]) for name in old}
    if isinstance(old, list):
        return [only_fields_of(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("version", range(1, STORE_VERSION + 1))
def test_a_store_of_each_version_opens_whole(fleet, version):
    machine, then = (
        holding(fleet, version),
        json.loads((HERE / f"store-{version}.json").read_bytes()),
    )
    with machine.open() as node:
        assert only_fields_of(then, contents(node)) == then
    machine.run("verify")
    machine.run("audit", "--verify")
    machine.send("alice", "bob", "still here")
    assert [each["body"] for each in machine.json("search", "hello")] == ["héllo\n"]


def test_a_change_of_tables_or_kinds_comes_with_a_new_version(fleet):
    query = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    with holding(fleet, STORE_VERSION).open() as sample, fleet.machine("new").open() as new:
        assert new.db.rows(query) == sample.db.rows(query)
        known = {kind.kind for each in all_features() for kind in each.kinds}
        assert set(sample.db.column("SELECT kind FROM events")) == known


@pytest.mark.parametrize("version", range(1, STORE_VERSION))
def test_a_migrated_store_has_the_tables_of_a_new_one(fleet, version):
    def schema(node):
        rows = node.db.rows("SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL")
        return {name: re.sub(r"--.*|\s", "", sql) for name, sql in rows}

    with holding(fleet, version).open() as migrated, fleet.machine("new").open() as new:
        assert schema(migrated) == schema(new)
