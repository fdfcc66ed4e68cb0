"""This module remembers who here spawned agents elsewhere, since format 1 does not log it."""

import msgspec

from relayd.store.node import Node
from relayd.tasks.fold import TaskStep

_SPAWNS = "remote_spawns"  # a setting: each `_RemoteSpawn`, by its team, node and seat
_KEPT = 200


class _RemoteSpawn(msgspec.Struct):
    spawner: str
    generation: int | None = None  # of the agent, learned from its first claim


def _spawns(node: Node) -> dict[str, _RemoteSpawn]:
    return node.setting(_SPAWNS, dict[str, _RemoteSpawn], {})


def _key(team: bytes, seat: str, host: bytes) -> str:
    return f"{team.hex()} {host.hex()} {seat}"


def note_spawn(node: Node, team: bytes, seat: str, host: bytes, spawner: str) -> None:
    with node.transaction():
        key = _key(team, seat, host)
        others = [each for each in _spawns(node).items() if each[0] != key]
        node.set_setting(_SPAWNS, dict([*others[-_KEPT:], (key, _RemoteSpawn(spawner))]))


def has_spawned(node: Node, team: bytes, step: TaskStep) -> bool:
    return _key(team, *step.seat) in _spawns(node)


def spawner_of(node: Node, team: bytes, claim: TaskStep) -> str | None:
    """A later agent in the same seat is not the one that was spawned."""
    spawns = _spawns(node)
    if (spawn := spawns.get(_key(team, *claim.seat))) is None or not claim.change.generation:
        return None
    if spawn.generation is None:
        spawn.generation = claim.change.generation
        node.set_setting(_SPAWNS, spawns)
    return spawn.spawner if spawn.generation == claim.change.generation else None
