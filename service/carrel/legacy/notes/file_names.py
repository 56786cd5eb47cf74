"""File names for notes: the title made safe, and numbered if it is taken."""

import os
import re
import sqlite3
import unicodedata
from collections.abc import Iterator

from carrel.jail.names import usable_name
from carrel.legacy.notes import ledger
from carrel.workspaces.access import Workspace

_STEM_BYTES = 200
_SEPARATORS = re.compile(r"[/\\]")
_INVISIBLE = re.compile("[\x80-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")  # some would reorder the name
_PLAINLY_SAFE = re.compile(r"(?!(con|prn|aux|nul|com.|lpt.)\b)\w[\w ,()'&+#!-]*", re.IGNORECASE)
_TAKE = "INSERT OR IGNORE INTO names VALUES (?, ?, 1)"
_THIS = "WHERE place = ? AND name = ?"


def stem_of(title: str) -> str:
    stem = _INVISIBLE.sub("", _SEPARATORS.sub("_", title)).removesuffix(".md")
    stem = " ".join(stem.split()).lstrip(". ").encode()[:_STEM_BYTES].decode(errors="ignore").rstrip(". ")
    if _PLAINLY_SAFE.fullmatch(stem):  # pathvalidate would take a quarter of the whole run
        return stem
    return usable_name(f"{stem or 'untitled'}.md").removesuffix(".md")


class FileNames:
    """The names that are taken in each workspace's folders, kept on disk since they can be millions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # `tried` is the last number given to this name, so the ten thousandth namesake costs no more.
        database.execute("CREATE TABLE names (place, name, tried, PRIMARY KEY (place, name)) WITHOUT ROWID")
        self._places: dict[tuple[str, str], int] = {}

    def take(self, workspace: Workspace | str, folder: str, title: str) -> str:
        """In a dry run, any text can stand for a workspace that is not there yet."""
        place, stem = self._place(workspace, folder), stem_of(title)
        name = f"{stem}.md"
        first = (place, _folded(name))
        if self._database.execute(_TAKE, first).rowcount:
            return name
        while True:
            self._database.execute(f"UPDATE names SET tried = tried + 1 {_THIS}", first)
            (number,) = self._database.execute(f"SELECT tried FROM names {_THIS}", first).fetchone()
            name = f"{stem} ({number}).md"
            if self._database.execute(_TAKE, (place, _folded(name))).rowcount:
                return name

    def _place(self, workspace: Workspace | str, folder: str) -> int:
        where = (workspace if isinstance(workspace, str) else workspace.id, folder)
        if where not in self._places:
            taken = () if isinstance(workspace, str) else _taken_in(workspace, folder)
            self._database.executemany(_TAKE, ((len(self._places), _folded(name)) for name in taken))
            self._places[where] = len(self._places)
        return self._places[where]


def _taken_in(workspace: Workspace, folder: str) -> Iterator[str]:
    with workspace.open() as jail, jail.locate_exactly(f"{folder}/_") as inside:
        if not inside.missing:
            with os.scandir(inside.folder) as found:
                yield from (entry.name for entry in found)
    yield from ledger.names_in(workspace.store, workspace.id, folder)


def _folded(name: str) -> bytes:
    """The same for any two names that Windows or macOS takes for one."""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())
    return folded.encode(errors="surrogateescape")
