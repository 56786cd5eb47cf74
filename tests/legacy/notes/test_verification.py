import pytest
from sqlalchemy import delete

from carrel import disk
from carrel.db.schema import changes
from carrel.files.versions import HASHED_UP_TO
from carrel.history.outside_changes import reconcile
from carrel.workspaces.access import owners_workspace
from tests.support.legacy import notes_in, tree

THROUGH_CARREL = {
    "edited": ("edit_file", {"path": "Notes/a.md", "old_text": "text", "new_text": "mine"}),
    "overwritten": ("write_file", {"path": "Notes/a.md", "content": "mine"}),
    "moved": ("move_file", {"source": "Notes/a.md", "destination": "kept/b.md"}),
    "moved with its folder": ("move_file", {"source": "Notes", "destination": "old"}),
    "deleted": ("delete_file", {"path": "Notes/a.md"}),
    "deleted with its folder": ("delete_file", {"path": "Notes", "recursive": True}),
}


@pytest.fixture
def legacy(on_sqlite, migrate, first_session):
    legacy = on_sqlite().notes({"title": "a", "content": "text"})
    assert migrate(legacy).verified == 1
    return legacy


@pytest.fixture
def file(first_session):
    return first_session.root / "Notes/a.md"


def forget_history(store):
    with store.db.write() as connection:
        connection.execute(delete(changes))


@pytest.mark.parametrize("deed", THROUGH_CARREL)
def test_a_change_through_carrel_is_fine_and_is_not_undone(legacy, migrate, store, first_session, deed):
    first_session.call(THROUGH_CARREL[deed][0], **THROUGH_CARREL[deed][1])
    before = tree(first_session.root)
    report = migrate(legacy)
    assert (report.written, report.failed, report.verified, report.changed_in_carrel) == (0, 0, 1, 1)
    forget_history(store)
    assert migrate(legacy).verified == 1
    assert tree(first_session.root) == before


def test_the_notes_of_a_deleted_session_do_not_come_back(legacy, migrate, store, first_session):
    first_session.api.ok("DELETE", first_session.url)
    assert (migrate(legacy).changed_in_carrel, tree(store.data.workspaces)) == (1, {})


def test_a_missing_file_fails_and_the_next_run_writes_it(legacy, migrate, store, file):
    file.unlink()
    (problem,) = migrate(legacy, verify=True).problems
    assert (problem["id"], "is missing" in problem["cause"], file.exists()) == ("1", True, False)
    assert migrate(legacy).written == 1
    assert notes_in(store) == {"a.md": b"_Description: a_\n\ntext"}


def test_a_damaged_file_fails_and_stays_until_it_is_renamed(legacy, migrate, store, first_session, file):
    file.write_bytes(b"_Description: a_\n\ntexT")
    reconcile(owners_workspace(store, first_session.session["workspace_id"]))
    report = migrate(legacy)
    assert (report.written, report.verified, "differs" in report.problems[0]["cause"]) == (0, 0, True)
    first_session.call("move_file", source="Notes/a.md", destination="Notes/mine.md")
    assert migrate(legacy).failed == 0
    assert notes_in(store) == {"a.md": b"_Description: a_\n\ntext", "mine.md": b"_Description: a_\n\ntexT"}


def test_a_file_of_another_size_fails_without_being_read(legacy, migrate, file, monkeypatch):
    file.write_bytes(b"longer than the note that was migrated")
    monkeypatch.setattr(disk, "read_chunks", lambda *arguments: pytest.fail("The file was read."))
    (problem,) = migrate(legacy, verify=True).problems
    assert "differs" in problem["cause"]


def test_an_edit_through_carrel_does_not_cover_earlier_damage(legacy, migrate, first_session, file):
    file.write_bytes(b"")
    first_session.write("Notes/a.md", "mine")
    assert migrate(legacy, verify=True).failed == 1


def test_a_move_through_carrel_does_not_cover_later_damage(legacy, migrate, first_session):
    first_session.call("move_file", source="Notes/a.md", destination="b.md")
    (first_session.root / "b.md").write_bytes(b"")
    assert migrate(legacy, verify=True).failed == 1


def test_an_edit_that_was_undone_does_not_cover_later_damage(legacy, migrate, first_session, file):
    first_session.write("Notes/a.md", "mine")
    first_session.call("restore_file", path="Notes/a.md")
    file.write_bytes(b"")
    assert migrate(legacy, verify=True).failed == 1


def test_an_edit_that_history_has_forgotten_unseen_fails(legacy, migrate, store, first_session):
    first_session.write("Notes/a.md", "mine")
    forget_history(store)
    assert migrate(legacy, verify=True).failed == 1


def test_a_very_large_note_is_followed_too(on_sqlite, migrate, first_session):
    legacy = on_sqlite().notes({"title": "a", "content": "x" * HASHED_UP_TO})
    migrate(legacy)
    assert first_session.call("file_history")["changes"][0]["version"] == (
        first_session.raw("HEAD", "Notes/a.md").headers["etag"].strip('"')
    )
    first_session.call("move_file", source="Notes/a.md", destination="b.md")
    first_session.call("delete_file", path="b.md")
    assert migrate(legacy, verify=True).changed_in_carrel == 1
