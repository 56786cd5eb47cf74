"""Layouts A and B, to Cursor 2.6: each workspace's database lists its chats' headers under one key.

In layout A the value is a bare array. In layout B it is an object, with the array as `allComposers`.
"""

from typing import Any

from carrel.cursor.layouts.interface import (
    ChatList,
    ChatTransfer,
    ListedChat,
    ListLayout,
    Standing,
    header_id,
    headers_by_id,
)
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.pending_edits import PendingEdits

KEY = "composer.composerData"
# What is left under the key once a workspace has been converted to a global list.
_FIELDS_AFTER_CONVERSION = {
    "selectedComposerIds",
    "selectedComposerId",
    "lastFocusedComposerIds",
    "hasMigratedComposerData",
}


def _read(database: StateDb) -> ChatList | None:
    document = database.document(KEY)
    headers = _headers_in(document)
    if headers is None:
        if document and not _is_converted(document):
            raise database.not_understood(f"The value of {KEY}")
        return None
    entries = [ListedChat(chat_id, None, header) for chat_id, header in headers_by_id(headers).items()]
    if not entries and any(isinstance(header, dict) and header for header in headers):
        raise database.not_understood(f"The list in {KEY}")
    return ChatList("A" if isinstance(document, list) else "B", Standing.LIVE, entries)


def _headers_in(document: Any) -> list[Any] | None:
    """The array of headers, which can be changed in place. None if the value has none."""
    headers = document.get("allComposers") if isinstance(document, dict) else document
    return headers if isinstance(headers, list) else None


def _is_converted(document: Any) -> bool:
    if not isinstance(document, dict) or "allComposers" in document:
        return False
    return not _FIELDS_AFTER_CONVERSION.isdisjoint(document)


def _write(transfer: ChatTransfer) -> None:
    destination = transfer.destination_edits
    arriving = [chat.header for chat in transfer.chats if chat.header]
    source_documents = [source.document(KEY) for source in transfer.source_edits.values()]
    needs_list = bool(arriving) and not transfer.live_global_lists
    if needs_list and not destination.document(KEY):
        _start_list(destination, source_documents)
    headers = _headers_in(destination.document(KEY))
    if headers is not None:
        present = headers_by_id(headers)
        newer = {chat.new_id: chat.header for chat in transfer.chats if chat.replaces_header}
        headers[:] = [newer.get(header_id(header), header) for header in headers]
        headers += [header for header in arriving if header_id(header) not in present]
    elif needs_list:
        raise destination.database.not_understood("The list of chats", "has gone where Carrel cannot find it")
    for document in source_documents:
        if headers := _headers_in(document):
            headers[:] = [header for header in headers if header_id(header) not in transfer.leaving_ids]


def _start_list(destination: PendingEdits, source_documents: list[Any]) -> None:
    """Give a workspace that never had a list an empty one, of the kind that this Cursor is seen to write."""
    uses_layout_a = any(isinstance(document, list) for document in source_documents)
    empty = [] if uses_layout_a else {"allComposers": [], "selectedComposerIds": []}
    document = destination.document(KEY, default=empty)
    if document == {}:  # it had the key, with an empty object
        document["allComposers"] = []


LAYOUT = ListLayout(is_global=False, read=_read, write=_write)
