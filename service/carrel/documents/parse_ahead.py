"""Parses documents in the background as they arrive, so that their text is cached before anyone asks.

A document with pictures then moves on to a second backlog, where OCR reads them batch by batch.
"""

import os
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from carrel.background_jobs import Backlog
from carrel.documents import format_table, pool
from carrel.documents.cache import open_text
from carrel.documents.limits import Limits
from carrel.documents.parts import open_file_or_part
from carrel.documents.refusals import UnreadableError
from carrel.jail import Jail
from carrel.text import encodings

if TYPE_CHECKING:
    from carrel.settings import Settings

parsing = Backlog("carrel-parsing")
recognising = Backlog("carrel-recognising", rest_seconds=0)


def parse_in_background(jail: Jail, paths: Iterable[str]) -> None:
    """Queue these files for parsing, and return at once. Those that are no documents are passed over."""
    for path in map(jail.stored_path, paths):
        parsing.add(jail.root, path, partial(_parse, jail.root, jail.settings, path))


def _parse(root: str, settings: "Settings", path: str) -> bool:
    """The job in `parsing`. It returns False, which tells the backlog that nothing of it is left."""
    has_pictures_left = _fill_cache(root, settings, path, pool.AHEAD)
    if has_pictures_left:
        recognising.add(root, path, partial(_fill_cache, root, settings, path, pool.RECOGNISING))
    return False


def _fill_cache(root: str, settings: "Settings", path: str, role: pool.ParserRole) -> bool:
    """Have a document's text cached. Returns whether pictures are left to be recognised."""
    with Jail(root, settings) as jail, open_file_or_part(jail, path) as (_, file):
        head = os.pread(file.fd, encodings.HEAD, 0)
        kind = format_table.kind_of_head(head, path)
        if kind is None:
            return False
        try:
            with open_text(file, kind, Limits.of(jail), role=role) as text:
                return text.awaits_recognition
        except UnreadableError as error:
            return error.refusal == "recognising"
