"""Every page passes axe-core and fits the window, at 360 px in dark mode."""

import re
from pathlib import Path

import pytest

from relayd.activity.periods import AgentPeriod
from relayd.seats.caller import user_name
from relayd.teams.directory import find_team
from relayd_api.web.page_types import WebPage
from relayd_api.web.pages import PAGES
from tests.support.browser import go
from tests.support.processes import unavailable

AXE = Path(__file__).parents[2] / ".cache/axe/node_modules/axe-core/axe.min.js"
BODY = """See [the plan](https://example.org) and `src/**/*.py`.

```diff
@@ -1 +1 @@
-old = 1
+new = 2  # and a comment that is much too long to fit on the screen of any phone
```

```python
def total(prices):  # in cents
    return sum(prices) or "none"
```
"""
FINDINGS = """async () => (await axe.run({resultTypes: ["violations"], preload: false})).violations
    .flatMap((rule) => rule.nodes.map((node) => `${rule.id}: ${node.html.slice(0, 120)}`))"""
CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll(".top a")]
    .filter((each) => each.getBoundingClientRect().left + each.scrollWidth > innerWidth)
    .map((each) => `too wide: ${each.tagName}`)"""


def populate(solo, folder):
    """Return the addresses of pages that have something on them."""
    alice, me = ("--as", "alice"), f"{user_name()}@solo"
    solo.as_person("inbox")
    (notes := folder / "notes.txt").write_text("First line\n")
    message = solo.json("send", me, BODY, "--subject", "The plan", "--attach", str(notes), *alice)
    room = re.search("[0-9a-f]{12}", solo.run("room", "create", "plans", *alice).out)[0]
    solo.run("room", "post", room, f"@{user_name()} {BODY}", *alice)
    task = solo.json("task", "add", "Mend the plan", *alice)["id"]
    solo.run("task", "claim", task, *alice)
    with solo.open() as node, node.transaction():
        now_ms = node.now_ms()
        run = {"seat": "bob", "generation": 900, "since_ms": now_ms - 1000, "until_ms": now_ms}
        died = AgentPeriod(**run, state="running", outcome="died", signal="9")
        node.record(find_team(node, "shop").id, died)
    return [
        *(each.path for each in PAGES if isinstance(each, WebPage) and "{" not in each.path),
        *(f"/mail/shop/{message['id']}", f"/rooms/{room}", f"/tasks/shop/{task}"),
        *("/seats/shop/alice", "/search?q=plan"),
    ]


@pytest.mark.long
def test_every_page_is_accessible(browser, solo, tmp_path):
    if not AXE.exists():
        unavailable("axe-core is not installed")
    paths = populate(solo, tmp_path)
    page = browser.log_in(solo, viewport={"width": 360, "height": 800}, color_scheme="dark")
    assert page.locator("[data-kind=died]").get_by_role("button", name="Resume").is_visible()
    found = []
    for path in paths:
        go(page, path)
        page.evaluate(f"{AXE.read_text()}; null")
        found += (f"{path} {each}" for each in page.evaluate(FINDINGS) + page.evaluate(CUT_OFF))
    assert not found, "\n".join(found)
