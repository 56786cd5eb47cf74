"""Reading documents before anyone asks: each is parsed when it arrives, and its pictures are recognised."""

import os
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from carrel.background_jobs import Backlog
from carrel.documents import format_table, pool
from carrel.documents.cache import open_text
from carrel.documents.limits import Limits
from carrel.documents.refusals import UnreadableError
from carrel.jail import Jail
from carrel.text import encodings

if TYPE_CHECKING:
    from carrel.settings import Settings

parsing, recognising = Backlog("carrel-parsing"), Backlog("carrel-recognising", rest_seconds=0)


def prepare(jail: Jail, paths: Iterable[str]) -> None:
    """Returns at once."""
    for path in paths:
        parsing.add(jail.root, path, partial(_parse, jail.root, jail.settings, path))


def _parse(root: str, settings: "Settings", path: str) -> bool:
    if _read(root, settings, path, pool.AHEAD):
        recognising.add(root, path, partial(_read, root, settings, path, pool.RECOGNISING))
    return False


def _read(root: str, settings: "Settings", path: str, role: pool.Role) -> bool:
    """Whether pictures are left to be recognised."""
    with Jail(root, settings) as jail, jail.locate(path) as location, location.open_file() as file:
        head = os.pread(file.fd, encodings.HEAD, 0)
        kind = (format_table.kind_of if encodings.is_binary(head) else format_table.kind_of_text)(head, path)
        if kind is None:
            return False
        try:
            with open_text(file, kind, Limits.of(jail), role=role) as text:
                return text.awaits_recognition
        except UnreadableError as error:
            return error.refusal == "recognising"
