"""Choosing a file name for each note: its title made safe, and numbered as `Plan (2).md` if that is taken."""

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
_WHERE_NAME = "WHERE folder = ? AND name = ?"


def stem_of(title: str) -> str:
    """A title as a file name without its `.md`. It is safe on any system, never hidden, and has no folder."""
    stem = _SEPARATORS.sub("_", title)
    stem = _INVISIBLE.sub("", stem).removesuffix(".md")
    stem = " ".join(stem.split()).lstrip(". ")
    stem = stem.encode()[:_STEM_BYTES].decode(errors="ignore").rstrip(". ")
    if _PLAINLY_SAFE.fullmatch(stem):  # pathvalidate would take a quarter of the whole run
        return stem
    return usable_name(f"{stem or 'untitled'}.md").removesuffix(".md")


class FileNames:
    """Hands out unique file names. Those taken are kept in a temporary database, since they can be millions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # `tried` is the last number given to this name, so the ten thousandth namesake costs no more.
        database.execute("CREATE TABLE names (folder, name, tried, PRIMARY KEY (folder, name)) WITHOUT ROWID")
        self._folder_numbers: dict[tuple[str, str], int] = {}

    def take(self, workspace: Workspace | str, folder: str, title: str) -> str:
        """Reserve and return a free name for this title in a workspace's folder.

        In a dry run, any text can stand for a workspace that is not there yet.
        """
        folder_number = self._folder_number(workspace, folder)
        stem = stem_of(title)
        name = f"{stem}.md"
        unnumbered = (folder_number, _folded(name))
        if self._database.execute(_TAKE, unnumbered).rowcount:
            return name
        while True:
            self._database.execute(f"UPDATE names SET tried = tried + 1 {_WHERE_NAME}", unnumbered)
            (number,) = self._database.execute(
                f"SELECT tried FROM names {_WHERE_NAME}", unnumbered
            ).fetchone()
            name = f"{stem} ({number}).md"
            if self._database.execute(_TAKE, (folder_number, _folded(name))).rowcount:
                return name

    def _folder_number(self, workspace: Workspace | str, folder: str) -> int:
        """The number that stands for a folder in the table. On first use, its present names are entered."""
        workspace_id = workspace if isinstance(workspace, str) else workspace.id
        if (workspace_id, folder) not in self._folder_numbers:
            number = len(self._folder_numbers)
            if not isinstance(workspace, str):
                taken = ((number, _folded(name)) for name in _taken_in(workspace, folder))
                self._database.executemany(_TAKE, taken)
            self._folder_numbers[workspace_id, folder] = number
        return self._folder_numbers[workspace_id, folder]


def _taken_in(workspace: Workspace, folder: str) -> Iterator[str]:
    with workspace.open() as jail, jail.locate_exactly(f"{folder}/_") as inside:
        if not inside.missing:
            with os.scandir(inside.folder) as found:
                yield from (entry.name for entry in found)
    yield from ledger.names_in(workspace.store, workspace.id, folder)


def _folded(name: str) -> bytes:
    """A key that is the same for any two names that Windows or macOS takes for one."""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())
    return folded.encode(errors="surrogateescape")
