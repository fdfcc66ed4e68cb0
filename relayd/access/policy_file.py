"""This module reads policy.toml: this machine's own rules.

It is read for each request, and never replicated.
"""

import re
from datetime import UTC, date, datetime
from typing import Any

import msgspec

from relayd.common.home import Home
from relayd.common.locks import locked
from relayd.common.names import fold, parse_foreign_name
from relayd.common.parsing import decode_toml
from relayd_auth.errors import BadInput
from relayd_auth.files import write_atomically
from relayd_auth.policy import ANY, OWNER_OPERATIONS, AccessRequest, Effect, PolicyRule

OPERATIONS = ("peek", "poke", "keys", "spawn", "stop", *OWNER_OPERATIONS)

_HEADER = """\
# Who may act on this machine's agents. deny beats ask beats allow, and no rule means deny.
# Teams are ids and nodes are keys, so `relayd policy add` is the easy way to write a rule.
"""
_TABLE_START = re.compile(r"^(?=[ \t]*\[\[)", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#.*\n?", re.MULTILINE)


class _RuleTable(msgspec.Struct, forbid_unknown_fields=True):
    effect: str
    op: str
    team: str
    sender: str = msgspec.field(name="from")
    target: str = ANY
    expires: Any = None


class _PolicyFile(msgspec.Struct, forbid_unknown_fields=True):
    rule: list[dict[str, Any]] = []


def _text(home: Home) -> str:
    try:
        with open(home.policy, encoding="utf-8-sig") as file:
            return file.read()
    except FileNotFoundError:
        return _HEADER


def read_rules(home: Home) -> list[PolicyRule]:
    """BadInput says where the file is wrong, and then everything is denied."""
    where, rules = "", []
    try:
        for number, table in enumerate(decode_toml(_text(home), _PolicyFile).rule, 1):
            where = f", rule {number}"
            rules.append(_parse(msgspec.convert(table, _RuleTable)))
    except (ValueError, OSError, BadInput) as error:
        raise BadInput(
            f"{home.policy}{where}: {str(error).rstrip('.')}. So everything is denied.",
            "Correct the file, or delete it and use `relayd policy add`.",
        ) from None
    return rules


def _parse(written: _RuleTable) -> PolicyRule:
    seat, node = split_sender(written.sender)
    team, node = (fold(each.strip()) for each in (written.team, node))
    for what, value in (("team's id", team), ("node's key", node)):
        if value != ANY and not re.fullmatch("[0-9a-f]{64}", value):
            raise ValueError(f"{value!r} is not * or the {what}, which is 64 hex digits")
    pattern = AccessRequest(
        parse_op(written.op), team, parse_seat(seat), node, parse_seat(written.target)
    )
    effect: Effect = msgspec.convert(fold(written.effect.strip()), Effect)
    return PolicyRule(effect, pattern, _parse_expiry(written.expires))


def _parse_expiry(expires: object) -> float | None:
    """One with no offset is this machine's local time, and a day ends the rule as it begins."""
    if isinstance(expires, str | date):
        return datetime.fromisoformat(str(expires)).timestamp()
    if expires is not None:
        raise ValueError("expires is not a date and time")
    return None


def split_sender(text: str) -> tuple[str, str]:
    seat, at, node = text.strip().partition("@")
    if not at and seat != ANY:
        raise BadInput(f"{text!r} is not SEAT@NODE.", "Either part may be *.")
    return seat, node if at else ANY


def parse_seat(text: str) -> str:
    return ANY if text.strip() == ANY else parse_foreign_name(text, "seat")


def parse_op(text: str) -> str:
    if (op := fold(text.strip())) not in (*OPERATIONS, ANY):
        raise BadInput(f"{text!r} is not an operation.", f"Give {', '.join(OPERATIONS)} or *.")
    return op


def change_rules(
    home: Home,
    remove: list[PolicyRule],
    add: PolicyRule | None = None,
    names: tuple[str, str] = ("", ""),
) -> None:
    """Lines of comment are kept. `names` are how the new rule's team and sender are called."""
    with locked(home / "policy.lock"):
        before = read_rules(home)
        opening, *tables = _TABLE_START.split(_text(home))
        if len(tables) != len(before) or decode_toml(opening, dict[str, object]):
            raise BadInput(f"{home.policy} has its rules inline.", "Write each as [[rule]].")
        # By lines, since tomlkit takes the comment above a table for the end of the one before.
        kept = (
            "".join(_COMMENT.findall(table)) if rule in remove else table
            for rule, table in zip(before, tables, strict=True)
        )
        text = (opening + "".join(kept)).rstrip() + "\n"
        write_atomically(home.policy, (text + (_table(add, names) if add else "")).encode())


def _table(rule: PolicyRule, names: tuple[str, str]) -> str:
    import tomlkit

    pattern = rule.pattern
    table = tomlkit.table().add("effect", rule.effect).add("op", pattern.op)
    table.add("team", tomlkit.item(pattern.team).comment(names[0]))
    table.add("from", tomlkit.item(f"{pattern.seat}@{pattern.node}").comment(names[1]))
    table.add("target", pattern.target)
    if rule.expires is not None:
        table.add("expires", datetime.fromtimestamp(rule.expires, UTC))
    return f"\n[[rule]]\n{table.as_string()}"
