"""This module holds what a person can ask of setup, from the command or from the workspace."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from relayd.common.home import Home
from relayd.common.text import join_words
from relayd.harness_api.environment import cache_conversation_variables
from relayd.harness_api.registry import catch_plugin_errors, plugin_problems
from relayd.harness_api.setup import ANSWER_PROMPTS, APPROVE_TASKS, SetupOption
from relayd.setup.apply import apply_plan
from relayd.setup.manifest import read_manifest
from relayd.setup.plan import SetupPlan, plan_setup
from relayd.setup.targets import SetupTarget, all_targets, all_titles, detected_targets
from relayd.store.node import Node
from relayd_auth.errors import BadInput, NotFound

SetupMode = Literal["preview", "apply", "remove"]
_DECLINED = "setup_declined"


class SetupResult(NamedTuple):
    plan: SetupPlan
    advice: list[str]  # This is what the user must still do by hand.


def setup_flags() -> dict[str, SetupOption]:
    """Return every harness's options by flag name, and last those that they share."""
    own = {t.key(option): option for t in all_targets().values() for option in t.setup.options}
    return own | {option.name: option for option in (APPROVE_TASKS, ANSWER_PROMPTS)}


def run_setup(
    home: Home, mode: SetupMode, named: Sequence[str], flags: Mapping[str, bool | None]
) -> SetupResult:
    """With no harness named, this sets up each one that is found, or removes them all."""
    known, remove = all_targets(), mode == "remove"
    if named or remove:
        targets = [known[name] for name in dict.fromkeys(named or known)]
    elif not (targets := detected_targets()):
        raise NotFound(
            f"None of {all_titles()} is on PATH or has a configuration folder.",
            "Install one, or name it with --harness.",
        )
    names = {target.name for target in targets}
    for other in (target for target in known.values() if target.name not in names):
        for flag in map(other.key, other.setup.options):
            if flags.get(flag):
                raise BadInput(f"--{flag} is for {other.title}.", f"Add --harness {other.name}.")
    if flags.get(ANSWER_PROMPTS.name) and not any(t.setup.answers_prompts for t in targets):
        able = join_words([t.title for t in known.values() if t.setup.answers_prompts])
        raise BadInput(f"--{ANSWER_PROMPTS.name} is for {able}.", "Name one with --harness.")
    plan = plan_setup(home, targets, flags, remove=remove)
    if mode != "preview":
        apply_plan(home, plan)
    if mode == "apply" and os.path.exists(home.store):  # `--remove` must leave no new home behind
        cache_conversation_variables(home)
    advice = list(_left_behind(plan, targets) if remove else _next_steps(plan, targets))
    return SetupResult(plan, [*advice, *(f"{p.what} {p.fix}" for p in plugin_problems())])


def _next_steps(plan: SetupPlan, targets: list[SetupTarget]) -> Iterator[str]:
    for target in targets:
        with catch_plugin_errors(target.name):
            if text := target.setup.advice([step.path for step in plan.changes]):
                yield text


def _left_behind(plan: SetupPlan, targets: list[SetupTarget]) -> Iterator[str]:
    """Name the files that setup wrote while a harness kept its configuration elsewhere."""
    variables = [name for t in all_targets().values() if (name := t.setup.folder_variable)]
    for path, written in plan.manifest.files.items():
        if any(written.harness == target.name for target in targets):
            yield (
                f"{path} is still set up. Run this again with {join_words(variables)} as they were."
            )


def setup_to_offer(node: Node) -> SetupPlan | None:
    """Return the plan to offer a person who has neither run setup nor declined it."""
    if node.setting(_DECLINED, bool, False) or read_manifest(node.home).files:
        return None
    plan = plan_setup(node.home, detected_targets())
    return plan if plan.changes else None


def decline_setup(node: Node) -> None:
    node.set_setting(_DECLINED, True)
