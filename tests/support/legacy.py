"""Legacy databases to migrate from, and what became of their notes."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import select

from carrel.db.schema import metadata, sessions, users, workspaces
from carrel.errors import CarrelError

PLAIN = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, name TEXT);
CREATE TABLE notes (
  id INTEGER PRIMARY KEY, session_id TEXT, title TEXT, description TEXT, content TEXT,
  created_at BIGINT, updated_at BIGINT
);
CREATE INDEX notes_by_session ON notes (session_id);
INSERT INTO sessions VALUES ('s1', 'First'), ('s2', 'Second');
"""
CASES_V9 = """
PRAGMA user_version = 9;
CREATE TABLE users (
  id TEXT PRIMARY KEY, username TEXT UNIQUE NOT NULL, email TEXT, password_hash TEXT NOT NULL,
  created_at INTEGER, updated_at INTEGER
);
CREATE TABLE case_files (
  id TEXT PRIMARY KEY,
  title TEXT NOT NULL, -- shown in the list
  case_number TEXT,
  user_id TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  updated_at INTEGER NOT NULL,
  FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX cases_by_user ON case_files (user_id);
CREATE INDEX cases_by_age ON case_files (created_at DESC);
CREATE TABLE conversations (
  id TEXT PRIMARY KEY, user_id TEXT REFERENCES users ON DELETE CASCADE, name TEXT, type TEXT, extra TEXT,
  model TEXT, status TEXT, created_at INTEGER, updated_at INTEGER,
  case_file_id TEXT REFERENCES case_files ON DELETE CASCADE
);
CREATE TABLE messages (
  id TEXT PRIMARY KEY, conversation_id TEXT REFERENCES conversations ON DELETE CASCADE, type TEXT,
  content TEXT, position TEXT, created_at INTEGER
);
INSERT INTO users VALUES ('u1', 'owner', NULL, 'hash', 1, 1), ('u2', 'member', NULL, 'hash', 2, 2);
INSERT INTO case_files VALUES
  ('case_1', 'Test Case 123', 'A-1', 'u1', 1766650000000, 1766650009000),
  ('case_2', 'Test Case 123', NULL, 'u2', 1766650000000, 1766650000000);
INSERT INTO conversations VALUES
  ('c1', 'u1', 'Intake', 'gemini', '{"workspace": "/old/c1"}', '{"useModel": "flash", "apiKey": "secret"}',
   'finished', 1766650001000, 1766650005000, 'case_1'),
  ('c2', 'u2', 'Research', 'acp', '{}', NULL, NULL, 1766650002000, 1766650002000, 'case_2'),
  ('c3', 'u1', 'Alone', 'codex', '{}', 'plain', NULL, 1766650003000, 1766650003000, NULL);
INSERT INTO messages VALUES
  ('m9', 'c1', 'text', '{"content": "third"}', 'right', 1766650004000),
  ('m8', 'c1', 'text', '{"content": "first"}', 'right', 1766650002000),
  ('m5', 'c2', 'text', '{"content": "other"}', 'right', 1766650002000),
  ('m7', 'c1', 'text', '{"content": "second"}', 'left', 1766650002000);
"""


class Legacy:
    """A SQLite file or a PostgreSQL database, reached without Carrel."""

    def __init__(self, url, script=PLAIN):
        self.url, self.is_sqlite = str(url), "://" not in str(url)
        self.script(script)

    def connect(self):
        return closing(sqlite3.connect(self.url) if self.is_sqlite else psycopg.connect(self.url))

    def script(self, sql):
        with self.connect() as connection:
            (connection.executescript if self.is_sqlite else connection.execute)(sql)
            connection.commit()

    def query(self, sql):
        with self.connect() as connection:
            if self.is_sqlite:
                connection.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            return connection.execute(sql).fetchall()

    def insert(self, table, *rows):
        with self.connect() as connection:
            for row in rows:
                marks = ", ".join(["?" if self.is_sqlite else "%s"] * len(row))
                names = ", ".join(f'"{name}"' for name in row)
                connection.execute(f'INSERT INTO "{table}" ({names}) VALUES ({marks})', list(row.values()))
            connection.commit()
        return self

    def notes(self, *rows):
        """Rows of `PLAIN`'s table, numbered from 1 and in the first session unless they say otherwise."""
        return self.insert("notes", *({"id": n, "session_id": "s1", **row} for n, row in enumerate(rows, 1)))

    def has(self, table):
        catalog = "name FROM sqlite_master" if self.is_sqlite else "tablename FROM pg_tables"
        return (table,) in self.query(f"SELECT {catalog}")


def homes(store):
    """Each session's folder, by (owner, external_id)."""
    query = select(users.c.name, sessions.c.external_id, workspaces.c.folder).select_from(
        sessions.join(workspaces).join(users, users.c.id == sessions.c.owner_id)
    )
    with store.db.read() as connection:
        return {(name, key): Path(store.root_of(folder)) for name, key, folder in connection.execute(query)}


def notes_in(store, external_id="s1", owner="admin"):
    return {path.name: path.read_bytes() for path in (homes(store)[owner, external_id] / "Notes").iterdir()}


def placed(store):
    """Every note in Carrel, as `owner/external_id/path`."""
    return {
        f"{owner}/{external_id}/{path.relative_to(home).as_posix()}"
        for (owner, external_id), home in homes(store).items()
        for path in home.rglob("*.md")
    }


def all_of_carrel(store):
    with store.db.read() as connection:
        rows = {table.name: set(connection.execute(select(table))) for table in metadata.sorted_tables}
    del rows["counters"]  # the hourly clean-up notes its round there, whenever it comes
    return rows, tree(store.data.workspaces), tree(store.data.archives)


def question(migrate, legacy, **options):
    """What the migration asks, instead of running."""
    with pytest.raises(CarrelError) as raised:
        migrate(legacy, **options)
    assert raised.value.code == "source_not_understood"
    return f"{raised.value.detail} {raised.value.hint}"


def tree(root):
    """Every path below a folder, hidden ones too, with a file's bytes and mtime."""
    return {
        os.fspath(path.relative_to(root)): path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path(root).rglob("*")
    }
