"""File names for notes: the title made safe, and numbered if it is taken."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable

from carrel.jail.names import usable_name

_STEM_BYTES = 200
_SEPARATORS = re.compile(r"[/\\]")
_INVISIBLE = re.compile("[\x80-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")  # some would reorder the name
_PLAINLY_SAFE = re.compile(r"(?!(con|prn|aux|nul|com.|lpt.)\b)\w[\w ,()'&+#!-]*", re.IGNORECASE)
_TAKE = "INSERT OR IGNORE INTO names VALUES (?, ?, 1)"
_THIS = "WHERE workspace = ? AND name = ?"


def stem_of(title: str) -> str:
    stem = _INVISIBLE.sub("", _SEPARATORS.sub("_", title)).removesuffix(".md")
    stem = " ".join(stem.split()).lstrip(". ").encode()[:_STEM_BYTES].decode(errors="ignore").rstrip(". ")
    if _PLAINLY_SAFE.fullmatch(stem):  # pathvalidate would take a quarter of the whole run
        return stem
    return usable_name(f"{stem or 'untitled'}.md").removesuffix(".md")


class FileNames:
    """The names that are taken in each workspace's `Notes/`, kept on disk since they can be millions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # `tried` is the last number given to this name, so the ten thousandth namesake costs no more.
        database.execute(
            "CREATE TABLE names (workspace, name, tried, PRIMARY KEY (workspace, name)) WITHOUT ROWID"
        )
        self.known: set[str] = set()

    def learn(self, workspace_id: str, taken: Iterable[str]) -> None:
        self._database.executemany(_TAKE, ((workspace_id, _folded(name)) for name in taken))
        self.known.add(workspace_id)

    def take(self, workspace_id: str, title: str) -> str:
        stem = stem_of(title)
        name = f"{stem}.md"
        first = (workspace_id, _folded(name))
        if self._database.execute(_TAKE, first).rowcount:
            return name
        while True:
            self._database.execute(f"UPDATE names SET tried = tried + 1 {_THIS}", first)
            (number,) = self._database.execute(f"SELECT tried FROM names {_THIS}", first).fetchone()
            name = f"{stem} ({number}).md"
            if self._database.execute(_TAKE, (workspace_id, _folded(name))).rowcount:
                return name


def _folded(name: str) -> bytes:
    """The same for any two names that Windows or macOS takes for one."""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())
    return folded.encode(errors="surrogateescape")
