"""PDF and DOCX as text: parsed in another process, and cached on disk by content."""

from carrel.documents.cache import Text, open_text, prune_cache
from carrel.documents.kinds import DocumentKind, Limits, UnreadableError, kind_of

__all__ = ["DocumentKind", "Limits", "Text", "UnreadableError", "kind_of", "open_text", "prune_cache"]
