import pytest

from carrel.errors import CarrelError
from carrel.legacy import migrate_notes
from carrel.legacy.source.open_source import printable_origin
from tests.support.server import free_port


def refusal(store, source, **options):
    with pytest.raises(CarrelError) as raised:
        migrate_notes(source, store=store, **options)
    assert "--from" in raised.value.hint
    return raised.value


@pytest.mark.parametrize("options", [{}, {"decommission": True}, {"restore": True}])
def test_a_mistyped_path_is_an_error_and_not_a_new_database(store, tmp_path, options):
    for source in (tmp_path / "typo.db", f"sqlite:///{tmp_path}/typo.db", "sqlite://"):
        assert refusal(store, source, **options).code == "source_unavailable"
    assert not (tmp_path / "typo.db").exists()


def test_a_file_that_is_no_database_is_named_as_such(store, tmp_path):
    (tmp_path / "notes.csv").write_text("id,content\n1,text\n" * 20)
    (tmp_path / "empty.db").touch()
    assert "not a SQLite database" in refusal(store, tmp_path / "notes.csv").detail
    assert "empty" in refusal(store, tmp_path / "empty.db").detail


def test_a_locked_database_is_named_as_such(on_either, store, impatient):
    legacy = on_either()
    with legacy.connect() as holder:
        holder.execute("BEGIN EXCLUSIVE" if legacy.is_sqlite else "LOCK TABLE notes")
        assert refusal(store, legacy.url).code == "database_locked"


def test_a_missing_driver_is_named(store, tmp_path):
    assert "oracledb" in refusal(store, f"oracle+oracledb://app@127.0.0.1:{free_port()}/app").detail
    assert "'nosuch'" in refusal(store, "nosuch://127.0.0.1/app").detail


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://app:hunter2@127.0.0.1:{port}/app",
        "postgres://app@127.0.0.1:{port}/app?password=hunter2",
        "postgresql://app:p@hunter2@127.0.0.1:{port}/app",
        "postgresql://app:hunter2",
        "host=127.0.0.1 password=hunter2",
        "postgresql:/app:hunter2@127.0.0.1/app",
    ],
)
def test_a_password_is_never_shown(store, source):
    source = source.format(port=free_port())
    error = refusal(store, source)
    assert error.code == "source_unavailable"
    assert "hunter2" not in f"{error} {printable_origin(source)}"


def test_a_database_in_utf16_reads_like_any_other(on_sqlite, migrate, store):
    legacy = on_sqlite(
        "PRAGMA encoding='UTF-16'; CREATE TABLE notes (content); INSERT INTO notes VALUES ('é😀')"
    )
    migrate(legacy)
    assert [path.read_text() for path in store.data.workspaces.rglob("*.md")] == ["_Description: é😀_\n\né😀"]
    migrate(legacy, decommission=True)
    migrate(legacy, restore=True)
    assert legacy.query("SELECT * FROM notes") == [("é😀",)]
