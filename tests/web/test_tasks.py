from playwright.sync_api import expect

from relayd.tasks import claims, editing
from relayd.tasks.model import Handover
from tests.tasks.test_across_nodes import acting


def test_the_board_is_live_and_bounded_and_a_person_adds_and_moves(solo, browser):
    page, title = browser.log_in(solo, "/tasks"), "Mend <b>the parser</b>"
    page.get_by_label("Title").fill(title)
    page.get_by_role("button", name="Add task").click()
    expect(page.locator("#column-ready .task")).to_contain_text(title)
    with acting(solo, "alice") as alice:
        task = claims.claim_next(alice).id
        expect(page.locator("#column-active .task")).to_contain_text("alice")
        record = Handover(state="Half done", next_action="Mend `quoting`", files=("lex.py",))
        claims.hand_over(alice, task, record)
        for number in range(25):
            editing.add(alice, editing.Edit(title=f"Chore {number}"), backlog=True)
    expect(page.locator("#column-backlog")).to_contain_text("5 more")
    expect(page.locator("#column-backlog .task")).to_have_count(20)
    page.locator("#column-handed_over .task").click()
    expect(page.locator("#handover")).to_contain_text("Mend quoting")
    page.wait_for_selector("body[data-live=on]")
    page.get_by_label("Note").fill("Merged by hand")
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#state")).to_have_text("done")
    expect(page.locator("#history")).to_contain_text("Merged by hand")
