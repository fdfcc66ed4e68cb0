"""`relayd demo --web`, as its user meets it."""

import signal

import pytest
from playwright.sync_api import expect

from tests.cli.test_demo import user  # noqa: F401
from tests.support.processes import program


@pytest.fixture
def demo(user):  # noqa: F811
    """Killed outright, it could not end its nodes."""
    program("tmux")
    running = user.start("demo", "--web")
    yield running
    if not running.finished:
        running.kill(signal.SIGINT)
        running.finish()


def test_the_lively_demo_answers_launches_and_cleans_up(demo, browser):
    browser.expects("ERR_CONNECTION|ERR_INCOMPLETE")
    link = next((line for line in demo.stdout if b"/login?" in line), None)
    assert link, demo.finish().err
    page = browser.page()
    page.goto(link.decode().strip())
    expect(page.get_by_text("Please tag the release")).to_be_visible()
    expect(page.locator("#needs")).to_contain_text("Shall I publish them today?")
    expect(page.locator("#night")).to_contain_text("Write the release notes")
    page.get_by_role("link", name="Rooms").click()
    page.get_by_role("link", name="release plan").click()
    page.wait_for_load_state()  # Enter posts only once the scripts have run.
    posts = page.locator("#posts")
    expect(posts).to_contain_text("The checkout tests pass")
    page.get_by_label("Your post").fill("Ship it")
    page.keyboard.press("Enter")
    expect(posts).to_contain_text("I will run the tests with that in mind")
    page.get_by_text("Launch an agent").click()
    page.get_by_label("Agent").fill("stand-in")
    page.keyboard.press("Enter")
    expect(posts).to_contain_text("just launched")
    demo.kill(signal.SIGINT)
    ended = demo.finish()
    assert "Nothing is left behind" in ended.out and "Traceback" not in ended.err
