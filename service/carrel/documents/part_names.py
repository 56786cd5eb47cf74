"""Gives each part of a document a path that any workspace could store, and that no other part has.

A ZIP or a mail may call a file anything: `../x`, `/etc/x`, `CON`, or the name of its neighbour. Reading, listing and
unpacking all go by the paths that are made here, so none of them ever sees such a name.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from carrel.jail.letter_case import caseless
from carrel.jail.names import usable_name
from carrel.text.lookalikes import composed, plain_spelling

_DRIVE = re.compile(r"^[A-Za-z]:/")
_MOST_FOLDERS = 32
_MOST_FOLDER_BYTES = 700
"""Of a deeper or longer path only the end is kept, since the server holds the path of every folder on the way."""
_MOST_STEM_BYTES = 200  # which leaves room for a number and the extension


class PartPath(NamedTuple):
    path: str
    is_numbered: bool
    """An earlier part has its name, so it is `terms (2).pdf`."""


class PartNames:
    """The paths of one document's own parts. The same names, claimed in the same order, give the same paths."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._folders: dict[str, PartPath] = {}  # by the path that was asked for
        self._repeats: Counter[str] = Counter()

    def claim(self, name: str) -> PartPath:
        """Find a path for a file that lies in no folder, as an attachment does."""
        return self._claim_in("", name)

    def claim_member(self, path: str) -> PartPath:
        """Find a path for an archive's file."""
        folders, _, name = path.rpartition("/")
        folder = self.claim_folder(folders + "/")
        file = self._claim_in(folder.path, name)
        return PartPath(file.path, file.is_numbered or folder.is_numbered)

    def claim_folder(self, path: str) -> PartPath:
        """Find a path, with a slash at its end, for an archive's folder. Folders that differ only in case are one."""
        names = [name for name in _DRIVE.sub("", path).split("/") if name not in ("", ".", "..")]
        folder = PartPath("", is_numbered=False)
        for name in _innermost(names):
            wanted = _comparable(folder.path + name)
            if wanted not in self._folders:
                inner = self._claim_in(folder.path, name)
                self._folders[wanted] = PartPath(inner.path + "/", inner.is_numbered or folder.is_numbered)
            folder = self._folders[wanted]
        return folder

    def _claim_in(self, folder: str, name: str) -> PartPath:
        name = stored_name(name)
        wanted = folder + name
        path = wanted
        while _comparable(path) in self._taken:
            self._repeats[wanted] += 1
            path = folder + _numbered(name, self._repeats[wanted] + 1)
        self._taken.add(_comparable(path))
        return PartPath(path, is_numbered=path != wanted)


@dataclass
class CurrentFile:
    """The file that is being read: the document itself, or a part (a file within it)."""

    nesting: tuple[str, ...] = ()
    """The names of the parts that lead to it, from the outermost. Empty for the document itself."""
    prefix: str = ""
    """Its path within the document, and a slash."""
    kind: str = ""
    page: int = 0
    names: PartNames = field(default_factory=PartNames)
    picture_paths: dict[str, str] = field(default_factory=dict)


def stored_name(name: str) -> str:
    """The name that a part is known by, unless an earlier part has it."""
    return usable_name(composed(name))


def _innermost(folders: list[str]) -> list[str]:
    names = [stored_name(name) for name in folders[-_MOST_FOLDERS:]]
    while len("/".join(names).encode()) > _MOST_FOLDER_BYTES:
        del names[0]
    return names


def _numbered(name: str, number: int) -> str:
    stem, extension = os.path.splitext(name)
    stem = stem.encode()[:_MOST_STEM_BYTES].decode(errors="ignore")
    return usable_name(f"{stem} ({number}){extension}")


def _comparable(path: str) -> str:
    """One form for all the spellings that some volume, or the jail, takes for the same name."""
    return caseless(plain_spelling(path))
