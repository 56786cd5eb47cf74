import pytest

from tests.support.legacy import notes_in, placed


def with_column(column):
    return f"CREATE TABLE notes (id INTEGER, session_id TEXT, title TEXT, content TEXT, {column})"


@pytest.mark.parametrize(
    ("column", "hidden", "shown"),
    [
        ("deleted_at", "2024-05-01 10:00:00", None),
        ("deletedAt", 1_714_521_600_000, ""),
        ("deleted_at", "2024-05-01", "0001-01-01 00:00:00+00:00"),
        ("deleted_time", 1_714_521_600_000, 0),
        ("is_deleted", "t", "f"),
        ("is_conflict", 1, 0),
        ("archived", "true", "false"),
        ("discarded_at", "2024-05-01", None),
        ("is_active", 0, 1),
        ("row_status", "ARCHIVED", "NORMAL"),
        ("status", "trashed", None),
        ("borrado", 1, 0),
        ("fecha_eliminación", "2024-05-01", None),
        ("excluido_em", "2024-05-01", None),
        ("est_supprimé", "oui", "non"),
        ("geloescht_am", "2024-05-01", None),
        ("activo", 0, 1),
        ("estado", "Eliminada", "borrador"),
    ],
)
def test_a_hidden_row_is_kept_apart_and_takes_no_live_name(on_sqlite, migrate, store, column, hidden, shown):
    legacy = on_sqlite(with_column(column))
    report = migrate(
        legacy.notes({"title": "Rent", column: hidden}, {"title": "Rent", "content": "live", column: shown})
    )
    assert (report.deleted, report.verified, report.mapping["deleted"]) == (1, 2, column)
    assert placed(store) == {"admin/s1/Notes/Rent.md", "admin/s1/Deleted notes/Rent.md"}
    assert notes_in(store)["Rent.md"].endswith(b"live")


def test_postgres_flags_and_enums_hide(on_postgres, migrate, store):
    columns = "is_deleted BOOLEAN DEFAULT false, state state, deleted_at TIMESTAMPTZ DEFAULT 'infinity'"
    legacy = on_postgres(f"CREATE TYPE state AS ENUM ('Archived'); {with_column(columns)}")
    legacy.notes({"is_deleted": True}, {"state": "Archived"}, {"deleted_at": "2024-05-01"}, {"title": "live"})
    assert (migrate(legacy).deleted, list(notes_in(store))) == (3, ["live.md"])


def test_the_notes_of_a_deleted_session_are_hidden_with_it(on_sqlite, migrate, store):
    legacy = on_sqlite()
    legacy.script("ALTER TABLE sessions ADD deleted_at; UPDATE sessions SET deleted_at = 5 WHERE id = 's2'")
    migrate(legacy.notes({"title": "a"}, {"title": "b", "session_id": "s2"}))
    assert placed(store) == {"admin/s1/Notes/a.md", "admin/s2/Deleted notes/b.md"}


def test_an_unknown_status_is_named_and_a_map_settles_it(on_sqlite, migrate, store):
    legacy = on_sqlite(with_column("status")).notes(
        {"title": "a", "status": 9}, {"title": "b", "status": "open"}
    )
    (warning,) = migrate(legacy).warnings
    assert "--map deleted=status=9" in warning["cause"]
    assert migrate(legacy, map={"deleted": "status=9"}).moved == 1
    assert placed(store) == {"admin/s1/Deleted notes/a.md", "admin/s1/Notes/b.md"}


def test_naming_a_status_keeps_the_other_marks(on_sqlite, migrate):
    legacy = on_sqlite("CREATE TABLE notes (content, status, deleted_at)")
    legacy.insert("notes", {"status": "binned"}, {"deleted_at": 5}, {"status": "active"})
    assert migrate(legacy, map={"deleted": "status=binned"}).deleted == 2


def test_a_status_may_be_two_words(on_sqlite, migrate):
    legacy = on_sqlite("CREATE TABLE notes (content, status)")
    assert migrate(legacy.insert("notes", {"status": "soft-deleted"}, {"status": "In Trash"})).deleted == 2
