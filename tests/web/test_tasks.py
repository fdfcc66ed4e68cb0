from playwright.sync_api import expect

from relayd.tasks import claims, updates, views
from relayd.tasks.model import Handover
from tests.support.browser import go
from tests.tasks.test_across_nodes import acting
from tests.tasks.test_fetch import clone, commit, git, project, send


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
            updates.add(alice, updates.Edit(title=f"Chore {number}"), backlog=True)
    expect(page.locator("#column-backlog")).to_contain_text("5 more")
    expect(page.locator("#column-backlog .task")).to_have_count(20)
    page.locator("#column-handed_over .task").click()
    expect(page.locator("#handover")).to_contain_text("Mend quoting")
    page.wait_for_selector("body[data-live=on]")
    page.get_by_label("Note").fill("Merged by hand")
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#state")).to_have_text("done")
    expect(page.locator("#history")).to_contain_text("Merged by hand")

    # The oldest task is the last to be done, so it leads a full column.
    with acting(solo, "alice") as alice:
        claims.move(alice, task, "reopen")
        for chore in views.list_tasks(alice.seats, ["backlog"]):
            claims.move(alice, chore.id, "done")
        claims.move(alice, task, "done")
        first = updates.add(alice, updates.Edit(title="Lay the pipes")).id
    go(page, "/tasks/shop")
    expect(page.locator("#column-done .task").first).to_contain_text(title)

    page.get_by_label("Title").fill("Turn on the tap")
    page.get_by_label("Priority").select_option("0")
    page.get_by_text("Description, dependencies and more").click()
    page.get_by_label("Description").fill("Call **f** in __init__.py")
    page.get_by_label("Scope").fill("src/tap.py")
    page.get_by_label("Wait for").fill(first[:12])
    page.get_by_role("button", name="Add task").click()
    expect(page.get_by_label("Priority")).to_have_value("2")
    page.locator("#column-blocked .task", has_text="waits for Lay the pipes").click()
    page.wait_for_selector("body[data-live=on] #state")
    page.get_by_role("button", name="Source").click()
    expect(page.locator("dialog pre")).to_have_text("Call **f** in __init__.py")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Edit").click()
    page.wait_for_selector("body[data-live=on] [name=before]", state="attached")
    second = page.url.split("/")[-2]
    with acting(solo, "alice") as alice:
        updates.change(alice, second, updates.Edit(description="Changed meanwhile"))
    page.get_by_label("Title").fill("Open the tap")
    page.get_by_label("Scope").fill("")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("Open the tap")
    expect(page.locator("main")).to_contain_text("Changed meanwhile")
    expect(page.locator("main")).not_to_contain_text("src/tap.py")
    page.wait_for_selector("body[data-live=on]")
    expect(page.locator("#after li")).to_contain_text("Lay the pipes")
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#state")).to_have_text("ready")

    page.once("dialog", lambda asked: asked.dismiss())
    page.get_by_role("button", name="Cancel task").click()
    plan = {"name": "plan.txt", "mimeType": "text/plain", "buffer": b"Use a spanner"}
    page.locator("input[type=file]").set_input_files(plan)
    page.wait_for_selector("[name=attach]", state="attached")
    page.get_by_role("button", name="Claim").click()
    expect(page.locator("#history")).to_contain_text("plan.txt")
    page.locator("#hand-over summary").click()
    page.get_by_label("Where the work stands").fill("It drips")
    page.get_by_label("Next action").fill("Tighten it")
    page.get_by_role("button", name="Hand over").click()
    expect(page.locator("#handover")).to_contain_text("Tighten it")
    page.once("dialog", lambda asked: asked.accept())
    page.get_by_role("button", name="Cancel task").click()
    expect(page.locator("#state")).to_have_text("cancelled")


def test_a_task_shows_the_commits_and_diff_of_another_machine(
    fleet, browser, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    laptop, server = fleet.line(laptop="alice", server="alice2")
    ours = project(tmp_path / "ours")
    theirs = clone(ours, tmp_path / "theirs")
    git(ours, "checkout", "-qb", "work")
    git(ours, "mv", "first", "moved")
    commit(ours, "second", b"<b>caf\xe9</b>\n")
    commit(ours, "huge *", b"line\n" * 5000)
    commit(ours, "wide", b"x" * 2_000_000)
    commit(ours, "picture", b"\0\1")
    with acting(laptop, "alice") as alice:
        task = updates.add(alice, updates.Edit(title="Carry it")).id
    send(laptop, task, ours)
    fleet.settle([laptop, server])

    def shows_the_diff():
        expect(page.locator(".commits li")).to_contain_text(["picture", "wide", "huge *", "second"])
        expect(page.locator("#code .added", has_text="<b>")).to_have_text("+<b>caf\\xe9</b>")
        expect(page.locator("#code .file")).to_contain_text(
            ["Too long to show", "first → moved", "Binary", "-second", "over 1 MiB"]
        )
        expect(page.locator("#code")).to_contain_text(f"relayd task fetch {task[:12]}")

    shows = f"/tasks/shop/{task}"
    page = browser.log_in(laptop, shows)
    shows_the_diff()
    # With no clone, the server lacks the history that the bundle builds on.
    page = browser.log_in(server, shows)
    page.get_by_role("button", name="Get the diff from laptop").click()
    shows_the_diff()

    server.run("project", "add", str(theirs), "--team", "shop")
    before = git(theirs, "for-each-ref"), git(theirs, "count-objects", "-v")
    commit(ours, "later")
    send(laptop, task, ours)
    expect(page.locator("#code .added", has_text="+later")).to_be_visible()
    assert (git(theirs, "for-each-ref"), git(theirs, "count-objects", "-v")) == before


def test_a_claim_shows_its_warnings_and_is_provisional_only_until_seen(fleet, browser):
    server, laptop = fleet.line(server="bob", laptop="alice")
    with acting(laptop, "alice") as alice:
        first, _ = (updates.add(alice, updates.Edit(title=t, scope=["src"])).id for t in "AB")
    server.run("down")
    page = browser.log_in(laptop, f"/tasks/shop/{first}")
    page.get_by_role("button", name="Claim").click()
    expect(page.locator("output", has_text="Saved.")).to_be_visible()
    expect(page.locator("main")).to_contain_text("provisional")
    server.run("up")
    expect(page.locator("main")).not_to_contain_text("provisional")
    go(page, "/tasks/shop")
    page.get_by_role("button", name="Claim the next task").click()
    expect(page.locator("main")).to_contain_text("Its scope overlaps 'src'")
