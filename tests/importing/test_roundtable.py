import json
import re
import shutil
from pathlib import Path

import pytest

from relayd_auth.errors import BadInput
from tests.support.imports import bring, mail, read_by, said, sample

FIRST = "Review the parser.\nTwo lines, one “quote”."


@pytest.fixture
def project(tmp_path):
    return sample("roundtable", tmp_path / "shop")


@pytest.mark.quick
def test_the_sample(solo):
    bring(solo, "roundtable", sample("roundtable"), team="shop")
    assert [(m.sender, m.to, m.body, m.sent_at[17:], m.summary) for m in mail(solo)] == [
        ("claude", ["codex"], FIRST, "14.466Z", "kind: request"),
        ("claude", ["codex"], "Second note", "14.533Z", "kind: fyi"),
        ("codex", ["claude"], "Looks fine", "14.594Z", "kind: answer"),
    ]
    assert solo.receipts(mail(solo)[0].id) == {"codex": "acked"}
    assert read_by(solo) == {FIRST: ["codex"], "Second note": [], "Looks fine": []}
    (again,) = bring(solo, "roundtable", sample("roundtable") / ".roundtable").teams
    assert (again.name, again.imported, again.already_here) == ("shop", 0, 3)


@pytest.mark.quick
def test_files_saved_on_windows_are_the_same_mail(solo, project):
    bring(solo, "roundtable", sample("roundtable"), team="shop")
    for file in filter(lambda each: each.is_file(), project.rglob("*")):
        file.write_bytes(b"\xef\xbb\xbf" + (file.read_bytes() + b"\n").replace(b"\n", b"\r\n"))
    report = bring(solo, "roundtable", project)
    assert (report.teams[0].imported, report.teams[0].already_here, report.notes) == (0, 3, [])


@pytest.mark.quick
def test_crashes_lost_files_and_later_acknowledgements(solo, project):
    bring(solo, "roundtable", project)
    inbox = project / ".roundtable/inbox/codex"
    shutil.copy(next(inbox.glob("new/*.md")), inbox / "cur")
    next(inbox.glob("cur/*15404.md")).unlink()
    (inbox / "tmp").mkdir(exist_ok=True)
    (inbox / "tmp/half.md").write_text("[CLAUDE→CODEX fyi id=20260901T120000Z-x-1] half")
    (inbox / "new/broken.md").write_text("no header")
    (inbox / "new/a.md").write_text("[A-TO-B→CODEX fyi id=20260901T120000Z-a-to-b-to-codex-1] hi")
    with (project / ".roundtable/messages/codex.jsonl").open("a") as ledger:
        ledger.write('{"schema":')
    report = bring(solo, "roundtable", project)
    assert (report.teams[0].imported, report.teams[0].newly_read, report.skipped) == (1, 1, 2)
    for words in ("broken.md was left", "line 3, was left", "in no ledger", "no readable file"):
        assert words in said(report)
    assert (mail(solo)[0].sender, mail(solo)[0].sent_at) == ("a-to-b", "2026-09-01T12:00:00.000Z")
    assert read_by(solo)["Second note"] == ["codex"]


@pytest.mark.quick
def test_an_unknown_version_is_refused(solo, project):
    ledger = project / ".roundtable/messages/codex.jsonl"
    ledger.write_text(ledger.read_text().replace("event.v1", "event.v2"))
    with pytest.raises(BadInput, match=r"event\.v1 was expected"):
        bring(solo, "roundtable", project)
    assert not mail(solo)


UUID, OTHER_UUID = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "ab")


@pytest.mark.quick
def test_a_header_that_names_its_origin(solo, project):
    for file in [*project.rglob("*.md"), *project.rglob("*.jsonl")]:
        file.write_text(re.sub(r"( id=[^\s\]]+)\]", rf"\1 origin={UUID}]", file.read_text()))
    assert UUID in next(project.rglob("*.md")).read_text()
    report = bring(solo, "roundtable", project)
    assert (report.teams[0].imported, report.notes) == (3, [])
    assert read_by(solo) == {FIRST: ["codex"], "Second note": [], "Looks fine": []}


@pytest.mark.parametrize("found_by", ["link", "uuid", "path"])
@pytest.mark.quick
def test_a_central_store(solo, project, found_by):
    state, central = project / ".roundtable", Path.home() / ".pneu/mail" / UUID
    central.mkdir(parents=True)
    (central / ".roundtable-mail.json").write_text("{}")
    for name in ("inbox", "messages"):
        shutil.move(state / name, central)
    if found_by == "link":
        (state / "mail").symlink_to(central)
    if found_by == "uuid":
        (state / "project.json").write_text(json.dumps({"uuid": UUID}))
    report = bring(solo, "roundtable", central if found_by == "path" else project)
    assert (report.teams[0].imported, report.notes) == (3, [])
    assert report.teams[0].name == ("roundtable" if found_by == "path" else "shop")


@pytest.mark.quick
def test_mail_to_another_project_is_left_to_that_one(solo, project):
    entry = {
        "schema": "roundtable.message_event.v1",
        "msg_id": "x",
        "ts": "2026-09-01T12:00:00Z",
        "rendered_text": f"[claude→codex fyi id=x origin={UUID}] for the other codex",
        "origin_uuid": UUID,
        "target_project_uuid": OTHER_UUID,
    }
    (project / ".roundtable/messages/more.jsonl").write_text(json.dumps(entry))
    report = bring(solo, "roundtable", project)
    assert report.teams[0].imported == 3 and "went to another project" in said(report)


def test_a_run_that_understands_nothing_fails(solo, project):
    (project / ".roundtable/messages/deep.jsonl").write_text('{"a":' + "[" * 100_000)
    assert "1 item skipped" in solo.run("import", "roundtable", project, "--dry-run").out
    shutil.rmtree(project / ".roundtable/messages")
    files = list(project.rglob("*.md"))
    for file in files:
        file.write_text("From: a newer format")
    failed = solo.run("import", "roundtable", project, code=2)
    assert f"{len(files)} items skipped" in failed.err and "does not start with" in failed.err
    assert set(solo.seats()) == {"alice", "bob"}
