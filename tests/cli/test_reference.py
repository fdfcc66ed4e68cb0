import pytest

from relayd_cli.reference import reference
from tests.support.wheel import ROOT

pytestmark = pytest.mark.quick


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), (
        "run: python -m relayd_cli.reference > docs/commands.md"
    )
