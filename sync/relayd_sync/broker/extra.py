"""This module checks that the extra which a broker needs is installed, without importing it."""

from importlib.util import find_spec

from relayd_sync.broker.errors import BrokerRefused


def has_nats() -> bool:
    return all(map(find_spec, ("nats", "nkeys", "nacl")))


def require_nats() -> None:
    if not has_nats():
        raise BrokerRefused(
            "A broker needs the extra relayd[nats], which is not installed.",
            "In a clone of relayd, run `uv tool install --force '.[nats]'`. "
            "Then run `relayd down` and `relayd up`.",
        )
