"""Documents as text: parsed in other processes, and cached on disk by content."""

from carrel.documents.arrivals import prepare
from carrel.documents.cache import open_text
from carrel.documents.cache_folders import erase_cache, prune_cache, share_cache
from carrel.documents.limits import Limits
from carrel.documents.refusals import UnreadableError
from carrel.documents.table import FORMATS, has_suffix, kind_of, kind_of_text
from carrel.documents.text import Heading, Text

__all__ = [
    "FORMATS",
    "Heading",
    "Limits",
    "Text",
    "UnreadableError",
    "erase_cache",
    "has_suffix",
    "kind_of",
    "kind_of_text",
    "open_text",
    "prepare",
    "prune_cache",
    "share_cache",
]
