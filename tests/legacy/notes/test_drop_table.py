import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from carrel.errors import CarrelError
from carrel.legacy import migrate_notes
from tests.support.legacy import Legacy, homes, notes_in

RICH_SQLITE = """
CREATE TABLE sessions (id TEXT PRIMARY KEY);
CREATE TABLE log (what);
CREATE TABLE notes ( -- as typed
  id {key}, session_id TEXT REFERENCES sessions ON DELETE CASCADE, title TEXT COLLATE NOCASE UNIQUE,
  content TEXT CHECK (content <> '100%:x'), size GENERATED ALWAYS AS (length(content)), anything DEFAULT 'x'
) {options};
CREATE INDEX notes_recent ON notes (lower(title) DESC) WHERE session_id IS NOT NULL;
CREATE TRIGGER notes_in AFTER INSERT ON notes BEGIN INSERT INTO log VALUES ('in'); END;
CREATE TRIGGER notes_out AFTER DELETE ON notes BEGIN INSERT INTO log VALUES ('out'); END;
CREATE TABLE tags (note_id REFERENCES notes ON DELETE CASCADE);
CREATE VIEW titles AS SELECT title FROM notes;
INSERT INTO notes (id, title, content, anything) VALUES
  (1, 'gone', '', 0), (2, 'a', 'é' || char(0) || '😀', 0.1), (3, 'b', CAST(x'ff00fe' AS TEXT), 9e999),
  (4, 'c', x'00ff', -9223372036854775808), (5, 'd', NULL, '7'), (6, 'e', '', 7.0), (99, 'last', '', x'');
DELETE FROM notes WHERE id IN (1, 99);
INSERT INTO sessions (id) VALUES ('s1');
UPDATE notes SET session_id = 's1' WHERE id = 2;
INSERT INTO tags VALUES (2);
"""
RICH_POSTGRES = """
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE sessions (id TEXT PRIMARY KEY);
CREATE TABLE log (what TEXT);
CREATE TABLE notes (
  id SERIAL PRIMARY KEY, number BIGINT GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 5),
  session_id TEXT REFERENCES sessions ON DELETE CASCADE DEFERRABLE, parent INT REFERENCES notes,
  title VARCHAR(80) COLLATE "C" NOT NULL UNIQUE, content TEXT CHECK (content NOT LIKE '100%:x'),
  size INT GENERATED ALWAYS AS (length(content)) STORED, tags TEXT[] DEFAULT '{}', meta JSON, mood mood,
  price NUMERIC(8, 2), ratio FLOAT8, raw BYTEA, code CHAR(4), done BOOLEAN, span INTERVAL,
  updated_at TIMESTAMPTZ DEFAULT now()
) WITH (fillfactor = 80);
CREATE INDEX notes_recent ON notes (lower(title) DESC) WHERE session_id IS NOT NULL;
CREATE INDEX notes_tags ON notes USING gin (tags);
CREATE STATISTICS notes_pairs ON title, mood FROM notes;
CREATE FUNCTION note_in() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log VALUES (1); RETURN NEW; END';
CREATE TRIGGER notes_in AFTER INSERT ON notes FOR EACH ROW EXECUTE FUNCTION note_in();
CREATE TRIGGER notes_off AFTER UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION note_in();
ALTER TABLE notes DISABLE TRIGGER notes_off, ENABLE ROW LEVEL SECURITY, REPLICA IDENTITY FULL,
  ALTER content SET STORAGE EXTERNAL, ALTER title SET STATISTICS 7, CLUSTER ON notes_pkey;
CREATE POLICY mine ON notes FOR SELECT USING (title = current_user);
COMMENT ON TABLE notes IS 'It''s 100% notes'; COMMENT ON COLUMN notes.title IS ':shown';
GRANT SELECT, UPDATE (title) ON notes TO PUBLIC; GRANT USAGE ON notes_id_seq TO pg_monitor;
INSERT INTO sessions VALUES ('s1');
INSERT INTO notes (session_id, parent, title, content, tags, meta, mood, price, ratio, raw, code, done, span) VALUES
  ('s1', 2, 'a', E'é\\r\\n\\\\N😀', '{"a,b",NULL}', '{ "b":1,  "b":2}', 'cross', 1.10, 0.1,
   '\\x00ff', 'x', true, '1 mon -2s'),
  (NULL, NULL, 'b', NULL, NULL, 'null', NULL, 'NaN', '-Infinity', '', NULL, NULL, NULL);
SELECT nextval('notes_id_seq');
"""
ARRIVAL = "INSERT INTO notes (id, content) VALUES (9, 'late')"


@pytest.fixture
def legacy(on_either, migrate):
    legacy = on_either().notes({"title": "a", "content": "one"}, {"title": "b", "content": "two"})
    migrate(legacy)
    return legacy


def refusal(call, *arguments, **options):
    with pytest.raises(CarrelError) as raised:
        call(*arguments, **options)
    return raised.value


def sqlite_dump(legacy):
    schema = legacy.query("SELECT type, name, tbl_name, sql FROM sqlite_master ORDER BY name")
    rowid = {name: "" if "WITHOUT" in sql else "rowid," for kind, name, _, sql in schema if kind == "table"}
    return schema, {
        name: repr(legacy.query(f"SELECT {first} * FROM {name}")) for name, first in rowid.items()
    }


def postgres_dump(postgres, legacy):
    dump = subprocess.run([postgres.programs / "pg_dump", legacy.url], capture_output=True, check=True).stdout
    return re.sub(rb"\\(un)?restrict .*", b"", dump).splitlines()


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("INTEGER PRIMARY KEY AUTOINCREMENT", ""),
        ("INT PRIMARY KEY", ""),
        ("INT PRIMARY KEY", "WITHOUT ROWID"),
    ],
)
def test_a_sqlite_table_comes_back_exactly_and_nothing_cascades(on_sqlite, migrate, key, options):
    legacy = on_sqlite(RICH_SQLITE.format(key=key, options=options))
    before = sqlite_dump(legacy)
    migrate(legacy)
    report = migrate(legacy, decommission=True)
    assert (report.decommissioned, legacy.has("notes"), legacy.query("SELECT * FROM tags")) == (
        True,
        False,
        [(2,)],
    )
    assert {"table tags", "view titles"} <= {warning["id"] for warning in report.warnings}
    assert migrate(legacy, restore=True).restored == 5
    assert sqlite_dump(legacy) == before
    assert migrate(legacy).written == 0


def test_a_postgres_table_comes_back_exactly(on_postgres, postgres, migrate):
    legacy = on_postgres(RICH_POSTGRES)
    before = postgres_dump(postgres, legacy)
    migrate(legacy)
    assert (migrate(legacy, decommission=True).decommissioned, legacy.has("notes")) == (True, False)
    assert migrate(legacy, restore=True).restored == 2
    assert postgres_dump(postgres, legacy) == before
    assert migrate(legacy).written == 0


def test_invalid_text_in_an_unchecked_postgres_database_is_kept(postgres, migrate, store):
    postgres.execute("CREATE DATABASE unchecked ENCODING SQL_ASCII TEMPLATE template0")
    legacy = Legacy(postgres.url("unchecked"))
    legacy.script("INSERT INTO notes (id, session_id, title, content) VALUES (1, 's1', 'a', E'na\\xefve')")
    before = postgres_dump(postgres, legacy)
    migrate(legacy)
    assert notes_in(store) == {"a.md": b"_Description: a_\n\nna\xefve"}
    assert migrate(legacy, decommission=True).decommissioned
    migrate(legacy, restore=True)
    assert postgres_dump(postgres, legacy) == before


def test_postgres_keeps_a_table_that_others_depend_on(on_postgres, migrate):
    legacy = on_postgres().notes({"title": "a"})
    legacy.script(
        "CREATE TABLE tags (note INT REFERENCES notes ON DELETE CASCADE); CREATE VIEW v AS TABLE notes"
    )
    migrate(legacy)
    detail = refusal(migrate, legacy, decommission=True).detail
    assert "tags_note_fkey of public.tags and the view public.v" in detail
    assert legacy.has("notes")


def test_rows_whose_session_was_deleted_since_still_come_back(on_postgres, migrate):
    legacy = on_postgres(RICH_POSTGRES)
    migrate(legacy)
    migrate(legacy, decommission=True)
    legacy.script("DELETE FROM sessions")
    report = migrate(legacy, restore=True)
    assert (report.restored, "notes_session_id_fkey" in report.warnings[0]["cause"]) == (2, True)


def test_rows_that_a_policy_hides_are_not_taken_for_absent(on_postgres, postgres, store):
    legacy = on_postgres().notes({"title": "a"})
    legacy.script("""
        CREATE ROLE limited LOGIN; GRANT SELECT ON sessions TO limited;
        ALTER TABLE notes OWNER TO limited, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    url = legacy.url.replace("carrel@", "limited@")
    assert "row-level security" in refusal(migrate_notes, url, decommission=True, store=store).detail
    assert legacy.has("notes")


def test_a_damaged_file_keeps_the_table(legacy, migrate, store):
    (homes(store)["admin", "s1"] / "Notes/b.md").write_bytes(b"_Description: b_\n\ntwO")
    report = migrate(legacy, decommission=True)
    assert (report.decommissioned, [problem["id"] for problem in report.problems]) == (False, ["2"])
    assert legacy.has("notes")


def test_a_row_that_arrives_while_the_run_waits_keeps_the_table(legacy, migrate):
    with legacy.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute(ARRIVAL)
        run = pool.submit(migrate, legacy, decommission=True)
        with pytest.raises(TimeoutError):
            run.result(0.3)
        writer.commit()
    assert (run.result().decommissioned, run.result().problems[0]["id"], legacy.has("notes")) == (
        False,
        "9",
        True,
    )


def test_writers_are_blocked_from_the_verification_on(legacy, migrate):
    refused = []

    def write(done, total):
        with legacy.connect() as writer:
            writer.execute("PRAGMA busy_timeout=0" if legacy.is_sqlite else "SET lock_timeout='10ms'")
            with pytest.raises(Exception, match="lock"):
                writer.execute(ARRIVAL)
            refused.append(done)

    assert migrate(legacy, decommission=True, progress=write).decommissioned
    assert refused == [0, 2]


def engine_of(legacy, **options):
    return sa.create_engine(
        f"sqlite:///{legacy.url}" if legacy.is_sqlite else legacy.url, poolclass=sa.NullPool, **options
    )


def test_a_row_that_slips_in_after_the_verification_keeps_the_table(legacy, store):
    with engine_of(legacy).connect() as connection:

        def write(done, total):
            if done == total:
                connection.exec_driver_sql(ARRIVAL)

        error = refusal(migrate_notes, connection, decommission=True, store=store, progress=write)
    assert (error.code, legacy.has("notes"), list(store.data.archives.iterdir())) == (
        "migration_failed",
        True,
        [],
    )


def test_the_drop_is_part_of_the_callers_transaction(legacy, store):
    with engine_of(legacy).connect() as connection:
        connection.begin()
        assert migrate_notes(connection, decommission=True, store=store).decommissioned
        connection.rollback()
        assert legacy.has("notes")
        with connection.begin():
            migrate_notes(connection, decommission=True, store=store)
    assert not legacy.has("notes")


def test_a_connection_in_autocommit_serves_too(legacy, store):
    with engine_of(legacy, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql("SELECT 1")
        migrate_notes(connection, decommission=True, store=store)
        assert not legacy.has("notes")
        migrate_notes(connection, restore=True, store=store)
        assert len(legacy.query("SELECT * FROM notes")) == 2


def test_a_callers_snapshot_is_refused(on_postgres, store):
    with engine_of(on_postgres(), isolation_level="REPEATABLE READ").connect() as connection:
        assert "snapshot" in refusal(migrate_notes, connection, decommission=True, store=store).detail


def test_a_callers_foreign_keys_never_cascade(on_sqlite, migrate, store):
    legacy = on_sqlite(RICH_SQLITE.format(key="INTEGER PRIMARY KEY", options=""))
    migrate(legacy)
    with engine_of(legacy).begin() as connection:
        connection.exec_driver_sql("PRAGMA foreign_keys=ON")
        assert (
            "cascade into 'tags'" in refusal(migrate_notes, connection, decommission=True, store=store).detail
        )
    assert (legacy.has("notes"), legacy.query("SELECT * FROM tags")) == (True, [(2,)])


def test_a_table_that_stays_locked_is_reported(legacy, migrate, impatient):
    with legacy.connect() as writer:
        writer.execute(ARRIVAL)
        assert refusal(migrate, legacy, decommission=True).code == "database_locked"


def test_after_the_drop_the_archive_is_what_is_verified(legacy, migrate, store):
    migrate(legacy, decommission=True)
    again = migrate(legacy, decommission=True)
    assert (again.decommissioned, again.verified, again.failed) == (True, 2, 0)
    (homes(store)["admin", "s1"] / "Notes/b.md").unlink()
    assert migrate(legacy, verify=True).failed == 1


def test_restoring_twice_is_harmless_and_never_replaces_a_table(legacy, migrate):
    assert "no archive" in refusal(migrate, legacy, restore=True).detail
    migrate(legacy, decommission=True)
    assert [migrate(legacy, restore=True).restored for _ in range(2)] == [2, 0]
    legacy.script(ARRIVAL)
    assert "already" in refusal(migrate, legacy, restore=True).detail
    migrate(legacy)
    migrate(legacy, decommission=True)
    assert migrate(legacy, restore=True).restored == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b'"two"', b'"twO"'),
        lambda data: data.replace(b"notes_by_session", b"other"),
        lambda data: data[:-20],
        lambda data: b"",
    ],
)
def test_a_damaged_archive_is_not_restored(on_sqlite, migrate, store, damage):
    legacy = on_sqlite().notes({"content": "two"})
    migrate(legacy)
    archive = store.data.archives / migrate(legacy, decommission=True).archive
    assert archive.stat().st_mode & 0o777 == 0o600
    archive.write_bytes(damage(archive.read_bytes()))
    assert "damaged" in refusal(migrate, legacy, restore=True).detail
    assert not legacy.has("notes")


def test_a_database_that_moved_is_restored_from_a_named_archive(on_sqlite, migrate, store):
    legacy = on_sqlite().notes({"content": "one"})
    migrate(legacy)
    archive = store.data.archives / migrate(legacy, decommission=True).archive
    legacy.url = shutil.move(legacy.url, f"{legacy.url}.moved")
    assert "--archive" in refusal(migrate, legacy, restore=True).hint
    assert migrate(legacy, restore=True, archive=archive).restored == 1
