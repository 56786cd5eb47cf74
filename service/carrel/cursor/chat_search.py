"""Searching the messages of all chats for a literal text."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import open_catalog
from carrel.cursor.chat_checks import report_unknown_rows
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import inner_values
from carrel.cursor.listings import indexed_chats
from carrel.cursor.results import CursorMatch, CursorMatches, CursorMessage
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError

_CONTEXT_CHARS = 80  # on each side of a match
_SEARCHED_METADATA = ("thinking", "tool_calls", "code_blocks", "error")


def search(store: CursorStore, text: str, *, workspace: str | None = None, limit: int = 100) -> CursorMatches:
    """The messages that contain `text` in any case, newest chat first. Thinking, code and tools count."""
    if not text.strip() or limit < 1:
        detail = "A search needs some text, and a limit of at least 1."
        raise CarrelError("invalid_argument", detail, "Give the words to look for.")
    with open_catalog(store) as catalog:
        chats = indexed_chats(catalog, workspace)
        items = list(islice(_matches(catalog, text, chats), limit + 1))
        searched = set(chats.values())
        with_subagents = [
            chat for chat in catalog.chats.values() if chat in searched or catalog.parent_of(chat) in searched
        ]
        report_unknown_rows(catalog, with_subagents)
        return {"items": items[:limit], "truncated": len(items) > limit, "problems": catalog.problems()}


def _matches(catalog: Catalog, text: str, chats: dict[int, Chat]) -> Iterator[CursorMatch]:
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    needle = _needle(text)
    for index, chat in chats.items():
        for member in catalog.family(chat):
            for message in catalog.content.messages(member, catalog.report, needle):
                if match := _first_match(pattern, message):
                    yield {
                        "index": index,
                        "session_id": member.id,
                        "name": member.name,
                        "workspace": chat.workspace_path,
                        "message_id": message["id"],
                        "role": message["role"],
                        "timestamp": message["timestamp"],
                        "text": _excerpt(match),
                    }


def _needle(text: str) -> bytes:
    """The longest ASCII word in the text. JSON never escapes one, so a row without it need not be parsed."""
    words: list[str] = re.findall("[A-Za-z0-9_]+", text)
    return max(words, key=len, default="").lower().encode()


def _first_match(pattern: re.Pattern[str], message: CursorMessage) -> re.Match[str] | None:
    metadata = [message["metadata"].get(field) for field in _SEARCHED_METADATA]
    for text in _strings_in([message["content"], *metadata]):
        if match := pattern.search(text):
            return match
    return None


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    else:
        for inner in inner_values(value):
            yield from _strings_in(inner)


def _excerpt(match: re.Match[str]) -> str:
    """The match with the text around it, on one line."""
    start = max(match.start() - _CONTEXT_CHARS, 0)
    end = match.end() + _CONTEXT_CHARS
    excerpt = " ".join(match.string[start:end].split())
    if start > 0:
        excerpt = "…" + excerpt
    if end < len(match.string):
        excerpt += "…"
    return excerpt
