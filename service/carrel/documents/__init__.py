"""Documents as text: parsed in other processes, and cached on disk by content."""

from carrel.documents.arrivals import prepare
from carrel.documents.cache import open_text, prune_cache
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
    "has_suffix",
    "kind_of",
    "kind_of_text",
    "open_text",
    "prepare",
    "prune_cache",
]
