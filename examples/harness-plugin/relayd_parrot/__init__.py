"""This package connects relayd to Parrot. Most commands import this file, so it stays small."""

from relayd.harness_api.harness import Harness

HARNESS = Harness(
    name="parrot",
    title="Parrot",
    programs=("parrot",),
    argv=("parrot",),
    adapter="relayd_parrot.adapter:ParrotAdapter",
    setup="relayd_parrot.setup:ParrotSetup",
)
