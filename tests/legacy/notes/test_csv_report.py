import csv

import pytest

from carrel.errors import CarrelError
from tests.support.legacy import homes


def lines(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_dry_run_lists_what_a_real_one_does(on_sqlite, migrate, store, first_session, tmp_path):
    first_session.write("Notes/Plan.md", "mine")
    legacy = on_sqlite().notes({"title": "Plan"}, {"title": "é, b", "session_id": None})
    before, path = homes(store), tmp_path / "report.csv"
    expected = [
        ["id", "owner", "session", "path", "result"],
        ["2", "admin", "orphaned-notes", "Notes/é, b.md", "written"],
        ["1", "admin", "s1", "Notes/Plan (2).md", "written"],
    ]
    migrate(legacy, dry_run=True, report=path)
    foreseen = [[cell.replace("written", "would_write") for cell in line] for line in expected]
    assert (lines(path), homes(store)) == (foreseen, before)
    migrate(legacy, report=path)
    assert lines(path) == expected
    first_session.call("delete_file", path="Notes/Plan (2).md")
    migrate(legacy.insert("notes", {"id": 3, "session_id": "s2"}), verify=True, report=path)
    assert [line[-1] for line in lines(path)[1:]] == ["unchanged", "changed_in_carrel", "failed"]


def test_a_dry_run_says_that_it_would_move_a_note(on_sqlite, migrate, tmp_path):
    legacy = on_sqlite().notes({"title": "a"})
    migrate(legacy)
    migrate(legacy, owner="ann", dry_run=True, report=tmp_path / "r.csv")
    assert lines(tmp_path / "r.csv")[1] == ["1", "ann", "s1", "Notes/a.md", "would_move"]


def test_a_dry_run_promises_no_note_from_a_dropped_table(on_sqlite, migrate, store):
    legacy = on_sqlite().notes({"title": "a"})
    migrate(legacy)
    migrate(legacy, decommission=True)
    (homes(store)["admin", "s1"] / "Notes/a.md").unlink()
    for report in (migrate(legacy, dry_run=True), migrate(legacy)):
        assert (report.written, report.failed) == (0, 1)


def test_the_command_writes_the_report_and_names_new_users(on_sqlite, carrel, tmp_path):
    legacy = on_sqlite("CREATE TABLE notes (id, session_id, username, content, is_deleted)")
    legacy.notes({"username": "=ann()", "content": "a", "is_deleted": 1})
    done = carrel("migrate", "notes", "--from", legacy.url, "--dry-run", "--report", tmp_path / "r.csv")
    assert "Deleted notes/: 1.\nWould create users: =ann()." in done.stdout
    assert lines(tmp_path / "r.csv")[1] == ["1", "'=ann()", "s1", "Deleted notes/a.md", "would_write"]


@pytest.mark.parametrize("name", ["app.db", "missing/report.csv", "."])
def test_a_report_that_cannot_be_written_stops_the_run_first(on_sqlite, migrate, store, tmp_path, name):
    legacy = on_sqlite().notes({})
    with pytest.raises(CarrelError) as raised:
        migrate(legacy, report=tmp_path / name)
    assert (raised.value.code, homes(store), legacy.has("notes")) == ("invalid_argument", {}, True)


def test_a_run_that_stops_leaves_the_earlier_report(on_sqlite, migrate, tmp_path):
    (tmp_path / "report.csv").write_text("earlier")
    with pytest.raises(CarrelError):
        migrate(on_sqlite(), table="typo", report=tmp_path / "report.csv")
    assert (tmp_path / "report.csv").read_text() == "earlier"


def test_links_between_notes_stay_and_are_counted(on_sqlite, migrate, store):
    target, picture = "a" * 32, "b" * 32
    body = f"[x](:/{target}) [[Plan]] /notes/{target} ![](:/{picture}) https://example.com/notes/z [[ -f x ]]"
    legacy = on_sqlite("CREATE TABLE notes (id, session_id, title, content)")
    report = migrate(legacy.notes({"id": target, "title": "Plan"}, {"title": "Links", "content": body}))
    attachments, notes = (warning["cause"] for warning in report.warnings)
    assert ("to another" in notes, ": 3, in 1 " in notes, ": 1, in 1 " in attachments) == (True, True, True)
    assert (homes(store)["admin", "s1"] / "Notes/Links.md").read_text().endswith(body)
