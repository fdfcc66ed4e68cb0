"""The Chromium on PATH, driven by Playwright. Import `browser` and `chromium` in a conftest."""

import re
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import program
from tests.support.quick import system_path

PHONE = {"width": 390, "height": 800}
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation",
    (event) => console.error(`CSP: ${event.violatedDirective} ${event.blockedURI}`))"""

expect.set_options(timeout=30_000)


def login_link(machine, *options):
    return machine.as_person("web", "--print-url", *options).out.strip()


def go(page, path):
    """Open another of the node's pages, and wait until it is live."""
    page.goto(urljoin(page.url, path))
    page.wait_for_selector("body[data-live=on]")


class Browser:
    """A test fails on any console error, unless it has said that it `expects` it."""

    def __init__(self, chromium):
        self._chromium, self._contexts = chromium, []
        self._errors, self._expected = [], []

    def expects(self, pattern):
        self._expected.append(pattern)

    def page(self, **options):
        """A tab in a fresh profile. The options are those of Playwright's `new_context`."""
        context = self._chromium.new_context(**options)
        self._contexts.append(context)
        context.add_init_script(_REPORT_VIOLATIONS)
        context.on("console", lambda said: said.type == "error" and self._errors.append(said.text))
        context.on("weberror", lambda thrown: self._errors.append(str(thrown.error)))
        return context.new_page()

    def log_in(self, machine, path="/", **options):
        page = self.page(**options)
        page.goto(login_link(machine))
        page.wait_for_selector("body[data-live=on]")
        if path != "/":
            go(page, path)
        return page

    def close(self):
        for context in self._contexts:
            context.close()
        assert not [e for e in self._errors if not any(re.search(p, e) for p in self._expected)]


# Not for the session: while Playwright runs, its event loop keeps `asyncio.run` from working.
@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    env = {
        "HOME": str(tmp_path_factory.mktemp("chromium")),
        "PATH": system_path(),
        "LANG": "C.UTF-8",
    }
    path = program("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=_FLAGS, env=env)
        yield launched
        launched.close()


@pytest.fixture
def browser(chromium, fleet):
    """It takes `fleet` so that the tabs close before the nodes do."""
    made = Browser(chromium)
    yield made
    made.close()
