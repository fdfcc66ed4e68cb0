"""This module runs `doctor`: the node's own checks, and then those of each harness's set-up."""

from collections.abc import Iterator
from functools import partial

from relayd.common.home import Home
from relayd.common.problem import Problem
from relayd.harness_api.registry import catch_plugin_errors
from relayd.setup.manifest import read_manifest
from relayd.setup.plan import FileChange, plan_setup
from relayd.setup.targets import SetupTarget, WantedFile, WantedText, all_titles, detected_targets
from relayd.status.doctor import CheckResult, check_node, run_check


def check_machine(home: Home) -> list[CheckResult]:
    # These run first, so that the node's checks report any plugin that failed in them.
    harness_checks = _check_harnesses(home)
    return [*check_node(home), *harness_checks]


def _check_harnesses(home: Home) -> list[CheckResult]:
    checks = [
        check
        for target in detected_targets()
        for check in run_check(target.name, partial(_check_harness, home, target))
    ]
    return checks or [CheckResult("agents", f"none of {all_titles()} was found")]


def _check_harness(home: Home, target: SetupTarget) -> list[CheckResult]:
    steps = {step.path: step for step in plan_setup(home, [target]).steps}
    fix = f"Run `relayd setup --apply --harness {target.name}`."
    check = CheckResult(target.name, f"set up in {target.setup.folder()}")
    for file in target.files(home, read_manifest(home).choices):
        if step := steps.get(file.path):
            check.faults += [Problem(what, fix) for what in _describe_differences(file, step)]
            if step.edited:
                check.notes.append(f"You edited {file.path}; delete it for setup to renew it.")
    with catch_plugin_errors(target.name):
        check.faults += target.setup.problems()
    return [check]


def _describe_differences(file: WantedFile, step: FileChange) -> Iterator[str]:
    if step.old == step.new:
        return
    if isinstance(file, WantedText):
        stale = "out of date, or for another installation or home"
        yield f"The {file.what}, {file.path}, is {stale if step.old else 'missing'}."
        return
    tree, wanted = (file.format.parse(content) for content in (step.old, step.new))
    for entry in file.entries:
        if file.format.rewrite(step.old, entry.add) != step.old:
            stale_lines = [c for c in entry.commands(tree) if c not in entry.commands(wanted)]
            if stale_lines:
                yield f"{file.path} has a stale path in the {entry.what}: {stale_lines[0]}"
            else:
                yield f"{file.path} lacks all or part of the {entry.what}."
