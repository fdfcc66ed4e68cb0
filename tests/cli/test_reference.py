import re

from relayd_cli.reference import reference
from tests.support.wheel import ROOT


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), (
        "run: python -m relayd_cli.reference > docs/commands.md"
    )


def test_every_link_in_the_docs_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
