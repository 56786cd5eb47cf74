"""Reads documents (PDF, Office files, mail, archives and pictures) as text.

A caller asks `format_table` which format a file is, and then `open_text` for its text. If that is not in the
cache on disk, a parser process runs the format's reader from `formats/`, which writes to a `TextWriter`.
`parts.py` opens the files within a document, and `page_pictures.py` draws a page.
"""

from carrel.documents.cache import open_text
from carrel.documents.cache_folders import erase_cache, prune_cache, share_cache
from carrel.documents.document_text import DocumentText, Heading
from carrel.documents.format_table import FORMATS, has_suffix, kind_of_binary, kind_of_text
from carrel.documents.limits import Limits
from carrel.documents.parse_ahead import parse_in_background
from carrel.documents.parts import open_file_or_part, open_part
from carrel.documents.refusals import UnreadableError

__all__ = [
    "FORMATS",
    "DocumentText",
    "Heading",
    "Limits",
    "UnreadableError",
    "erase_cache",
    "has_suffix",
    "kind_of_binary",
    "kind_of_text",
    "open_file_or_part",
    "open_part",
    "open_text",
    "parse_in_background",
    "prune_cache",
    "share_cache",
]
