"""Layouts A and B, to Cursor 2.6: each workspace lists its chats, as a bare array (A) or in an object (B)."""

from typing import Any

from carrel.cursor.layouts.interface import (
    ChatList,
    Layout,
    ListedChat,
    Standing,
    Transfer,
    header_id,
    headers_by_id,
)
from carrel.cursor.storage.database import StateDb

KEY = "composer.composerData"
# What is left under the key once a workspace has been converted to a global list.
_CONVERTED = {
    "selectedComposerIds",
    "selectedComposerId",
    "lastFocusedComposerIds",
    "hasMigratedComposerData",
}


def _headers(document: Any) -> list[Any] | None:
    headers = document.get("allComposers") if isinstance(document, dict) else document
    return headers if isinstance(headers, list) else None


def _read(database: StateDb) -> ChatList | None:
    document = database.document(KEY)
    headers = _headers(document)
    if headers is None:
        converted = (
            isinstance(document, dict) and "allComposers" not in document and _CONVERTED & set(document)
        )
        if document and not converted:
            raise database.not_understood(f"The value of {KEY}")
        return None
    entries = [ListedChat(chat_id, None, header) for chat_id, header in headers_by_id(headers).items()]
    if not entries and any(isinstance(header, dict) and header for header in headers):
        raise database.not_understood(f"The list in {KEY}")
    return ChatList("A" if headers is document else "B", Standing.LIVE, entries)


def _write(transfer: Transfer) -> None:
    arriving = [traveller.header for traveller in transfer.travellers if traveller.header]
    documents = [source.document(KEY) for source in transfer.sources.values()]
    if arriving and not transfer.live_globally and not transfer.target.document(KEY):
        # The destination has never had a list. It gets the kind that this Cursor is seen to write.
        bare = any(isinstance(document, list) for document in documents)
        new = transfer.target.document(KEY, [] if bare else {"allComposers": [], "selectedComposerIds": []})
        if new == {}:
            new["allComposers"] = []
    headers = _headers(transfer.target.document(KEY))
    if headers is not None:
        present = headers_by_id(headers)
        headers += [header for header in arriving if header_id(header) not in present]
    elif arriving and not transfer.live_globally:
        raise transfer.target.database.not_understood(
            "The list of chats", "has gone where Carrel cannot find it"
        )
    for listed in filter(None, map(_headers, documents)):
        listed[:] = [header for header in listed if header_id(header) not in transfer.leaving]


LAYOUT = Layout(is_global=False, read=_read, write=_write)
