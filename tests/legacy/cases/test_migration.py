import sqlite3
from pathlib import Path

import pytest

from carrel.accounts.users import list_users
from carrel.errors import CarrelError
from tests.support.legacy import CASES_V9, Legacy, all_of_carrel, tree

VERSION_IN_CONFIGS = """
PRAGMA user_version = 0;
CREATE TABLE configs (key TEXT PRIMARY KEY, value TEXT);
INSERT INTO configs VALUES ('theme', '9'), ('db_version', '9');
"""
FORKED = """
ALTER TABLE case_files ADD COLUMN colour TEXT DEFAULT 'red' CHECK (colour <> '');
CREATE TRIGGER touched AFTER UPDATE ON case_files BEGIN UPDATE users SET updated_at = 0; END;
CREATE TRIGGER counted AFTER INSERT ON case_files BEGIN UPDATE users SET updated_at = 0; END;
CREATE VIEW titles AS SELECT title FROM case_files;
PRAGMA journal_mode = wal;
"""


@pytest.fixture
def legacy(on_sqlite):
    return on_sqlite(CASES_V9)


def dump(legacy):
    schema = legacy.query("SELECT type, name, sql FROM sqlite_master ORDER BY name")
    rows = {name: legacy.query(f"SELECT rowid, * FROM {name}") for kind, name, _ in schema if kind == "table"}
    return {"schema": schema, "version": legacy.query("PRAGMA user_version"), **rows}


def session_of(api, external_id):
    (session,) = api.ok("GET", f"/v1/sessions?external_id={external_id}")["items"]
    return session, api.ok("GET", f"/v1/sessions/{session['id']}/messages")["items"]


def as_version_10(legacy, **folders):
    legacy.script(
        "ALTER TABLE case_files ADD workspace_path TEXT NOT NULL DEFAULT ''; PRAGMA user_version = 10"
    )
    for case_id, folder in folders.items():
        legacy.script(f"UPDATE case_files SET workspace_path = '{folder}' WHERE id = '{case_id}'")


@pytest.mark.parametrize("variation", ["", VERSION_IN_CONFIGS, FORKED])
def test_up_and_down_leaves_every_row_and_the_schema_as_they_were(legacy, upgrade, store, variation):
    legacy.script(variation)
    before = dump(legacy)

    report = upgrade(legacy)

    after = dump(legacy)
    assert dump(Legacy(report.backup, "")) == before
    assert [row[:-1] for row in after["case_files"]] == before["case_files"]
    assert all(after[table] == before[table] for table in ("users", "conversations", "messages"))
    assert [entry[1] for entry in after["schema"] if entry not in before["schema"]] == ["case_files"]
    assert [entry[:2] for entry in after["schema"]] == [entry[:2] for entry in before["schema"]]
    assert legacy.query("PRAGMA foreign_key_check") == []
    assert legacy.query("PRAGMA table_info(case_files)")[-1][1:5] == ("workspace_path", "TEXT", 1, None)
    assert legacy.query("PRAGMA foreign_key_list(case_files)")[0][2:7] == (
        "users",
        "user_id",
        "id",
        "NO ACTION",
        "CASCADE",
    )
    if variation == VERSION_IN_CONFIGS:
        assert (after["version"], [row[2] for row in after["configs"]]) == ([(0,)], ["9", "10"])
    else:
        assert after["version"] == [(10,)]

    folders = tree(store.data.workspaces)
    assert upgrade(legacy, downgrade=True).to_version == 9
    assert (dump(legacy), tree(store.data.workspaces)) == (before, folders)
    assert (upgrade(legacy).cases, dump(legacy), tree(store.data.workspaces)) == (0, after, folders)


def test_cases_get_folders_and_conversations_become_their_sessions(legacy, upgrade, user):
    report = upgrade(legacy)
    assert (report.users, report.cases, report.sessions, report.messages) == (2, 2, 3, 4)
    assert report.old_folders == ["/old/c1"]
    paths = [Path(path) for (path,) in legacy.query("SELECT workspace_path FROM case_files")]
    assert [path.name for path in paths] == ["test-case-123-1766650000000", "test-case-123-1766650000001"]
    assert all((path / "README.md").is_file() and (path / "Notes").is_dir() for path in paths)

    owner = user("owner")
    (case,) = owner.ok("GET", "/v1/cases")["items"]
    session, messages = session_of(owner, "c1")
    assert (case["id"], case["case_number"], case["workspace_path"]) == ("case_1", "A-1", str(paths[0]))
    assert (session["workspace_id"], session["type"], session["model"]) == (
        case["workspace_id"],
        "gemini",
        "flash",
    )
    assert session["updated_at"] == "2025-12-25T08:06:45.000Z"
    said = [(message["role"], message["content"]) for message in messages]
    assert said == [("user", "first"), ("assistant", "second"), ("user", "third")]
    assert session_of(owner, "c3")[0]["case_id"] is None


def test_a_second_upgrade_changes_nothing(legacy, upgrade, store):
    upgrade(legacy)
    before = Path(legacy.url).read_bytes(), all_of_carrel(store)
    report = upgrade(legacy)
    assert (report.from_version, report.users, report.cases, report.sessions, report.messages) == (
        10,
        0,
        0,
        0,
        0,
    )
    assert (Path(legacy.url).read_bytes(), all_of_carrel(store)) == before


def test_a_dry_run_counts_and_changes_nothing(legacy, upgrade, store):
    before = Path(legacy.url).read_bytes(), all_of_carrel(store)
    report = upgrade(legacy, dry_run=True)
    assert (report.users, report.cases, report.sessions, report.messages) == (2, 2, 3, 4)
    assert (Path(legacy.url).read_bytes(), all_of_carrel(store)) == before


def test_imported_users_have_no_credentials(legacy, upgrade, store):
    upgrade(legacy)
    assert [(user["name"], user["has_password"]) for user in list_users(store)] == [
        ("member", False),
        ("owner", False),
    ]


def test_odd_rows_are_kept_as_well_as_they_can_be(legacy, upgrade, user):
    legacy.script("""
        ALTER TABLE conversations RENAME case_file_id TO matter;
        UPDATE case_files SET title = '' WHERE id = 'case_1';
        UPDATE conversations SET extra = '{broken', user_id = 'u2' WHERE id = 'c1';
        UPDATE conversations SET matter = 'gone' WHERE id = 'c3';
        UPDATE messages SET content = '{"content": "cut' WHERE id = 'm8';
        UPDATE messages SET content = '[{"name": "ls", "n": NaN}]', position = 'center' WHERE id = 'm7';
        UPDATE messages SET content = '{"content": "\\u0000 \\ud83d"}' WHERE id = 'm9';
        UPDATE messages SET conversation_id = 'lost' WHERE id = 'm5';
    """)
    report = upgrade(legacy)
    assert (report.to_version, [warning["id"] for warning in report.warnings]) == (10, ["c1", "c3", "lost"])
    session, messages = session_of(user("owner"), "c1")
    assert session["extra"] == {"unparsed": "{broken"}
    said = [(message["role"], message["content"]) for message in messages]
    assert said == [
        ("user", '{"content": "cut'),
        ("system", [{"name": "ls", "n": "NaN"}]),
        ("user", "\0 \ufffd"),
    ]


def test_a_version_10_source_has_its_folders_adopted_where_they_lie(legacy, upgrade, user, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "brief.txt").write_text(name)
    as_version_10(legacy, case_1=tmp_path / "one", case_2="two")
    before = Path(legacy.url).read_bytes()
    assert upgrade(legacy).adopted == 2
    assert user("owner").session(case_id="case_1", external_id="c1").read("brief.txt") == "one"
    assert user("member").session(case_id="case_2", external_id="c2").root == tmp_path / "two"
    assert Path(legacy.url).read_bytes() == before


@pytest.mark.parametrize("folder", ["missing", ".", "data/history", "data/workspaces", "one", "one/inner"])
def test_a_folder_that_is_missing_or_would_expose_others_is_not_adopted(legacy, upgrade, tmp_path, folder):
    (tmp_path / "one/inner").mkdir(parents=True)
    as_version_10(legacy, case_1="one", case_2=folder)
    report = upgrade(legacy)
    assert (report.cases, report.sessions, [problem["id"] for problem in report.problems]) == (
        1,
        2,
        ["case_2"],
    )
    assert not (tmp_path / "missing").exists()


def test_another_sources_case_with_the_same_id_is_not_mixed_in(legacy, upgrade, on_sqlite):
    upgrade(legacy)
    other = on_sqlite(f"{CASES_V9} UPDATE case_files SET created_at = 5 WHERE id = 'case_2'", "other.db")
    before = dump(other)
    report = upgrade(other)
    assert (report.to_version, report.problems[0]["id"], dump(other)) == (9, "case_2", before)


def test_a_run_that_stopped_is_finished_by_the_next(legacy, upgrade, store):
    def stop(done, total):
        if done == 4:
            raise KeyboardInterrupt

    before = dump(legacy)
    with pytest.raises(KeyboardInterrupt):
        upgrade(legacy, progress=stop)
    assert dump(legacy) == before
    report = upgrade(legacy)
    assert (report.to_version, report.sessions, len(list(store.data.workspaces.iterdir()))) == (10, 1, 3)


def test_a_column_in_the_middle_is_dropped_without_shifting_values(on_sqlite, upgrade):
    legacy = on_sqlite("""
        CREATE TABLE case_files (id, title, workspace_path TEXT NOT NULL, user_id, created_at);
        CREATE INDEX by_path ON case_files (workspace_path);
        INSERT INTO case_files VALUES ('a', 'T', '/x', 'u', 5);
        PRAGMA user_version = 10;
    """)
    upgrade(legacy, downgrade=True)
    assert legacy.query("SELECT * FROM case_files") == [("a", "T", "u", 5)]


@pytest.mark.parametrize(
    "change", ["PRAGMA user_version = 8", "PRAGMA user_version = 11", "DROP TABLE case_files"]
)
def test_another_database_is_refused(legacy, upgrade, change):
    legacy.script(change)
    with pytest.raises(CarrelError, match="not a case database"):
        upgrade(legacy)


def test_the_application_cannot_write_during_the_upgrade(legacy, upgrade):
    def write(done, total):
        with legacy.connect() as writer, pytest.raises(sqlite3.OperationalError, match="locked"):
            writer.executescript("PRAGMA busy_timeout=0; DELETE FROM messages")

    assert upgrade(legacy, progress=write).messages == 4
