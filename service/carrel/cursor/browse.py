"""Listing, reading and searching chats. Nothing here writes."""

import base64
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from carrel.cursor.artifacts import Artifacts
from carrel.cursor.catalog import Catalog, reading
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import stamp
from carrel.cursor.lookup import Session, chats_in, deleted, find_chat, find_workspaces, seen_from
from carrel.cursor.results import (
    CursorChat,
    CursorMatch,
    CursorMatches,
    CursorMessage,
    CursorProblem,
    CursorSession,
    CursorWorkspace,
    Image,
    Listing,
    Subagent,
    problem,
)
from carrel.cursor.storage.records import Report, broken
from carrel.cursor.storage.store import CursorStore, has_host_database
from carrel.cursor.workspace_labels import labels
from carrel.errors import CarrelError

_AROUND = 80
_SEARCHED = ("thinking", "tool_calls", "code_blocks", "error")
_NEWEST = 10


class Overview(NamedTuple):
    """What a screen needs to name things."""

    workspaces: Listing[CursorWorkspace]
    labels: dict[str, str]  # of each workspace, by id
    destinations: set[str]  # the workspaces that can receive chats
    names: dict[str, str]  # of each chat
    homes: dict[str, str]  # the label of each chat's workspace


def list_workspaces(store: CursorStore) -> Listing[CursorWorkspace]:
    """Every workspace, by path, with its number of chats."""
    with reading(store) as catalog:
        return _workspaces(catalog)


def overview(store: CursorStore) -> Overview:
    with reading(store) as catalog:
        labelled, chats = labels(catalog), catalog.chats.values()
        return Overview(
            _workspaces(catalog),
            labelled,
            {w.id for w in catalog.workspaces.values() if w.on_disk and w.place},
            {chat.id: chat.name for chat in chats},
            {chat.id: labelled[chat.workspace.id] for chat in chats if chat.workspace},
        )


def _workspaces(catalog: Catalog) -> Listing[CursorWorkspace]:
    counts = Counter(home.id for chat in catalog.sessions for home in chat.homes)
    items: list[CursorWorkspace] = [
        {"id": w.id, "path": w.path, "uri": w.place.uri if w.place else None, "sessions": counts[w.id]}
        for w in catalog.workspaces.values()
        if w.on_disk or counts[w.id]
    ]
    items.sort(key=lambda item: (item["path"] is None, item["path"] or "", item["id"]))
    _spot_check(catalog, catalog.sessions)
    return {"items": items, "problems": catalog.problems()}


def _spot_check(catalog: Catalog, chats: list[Chat]) -> None:
    """A list does not read every chat. A change in Cursor shows in the newest, or in the index of keys."""
    suspects = [chat for chat in chats if chat.id in catalog.conversations.unknown_keys]
    for chat in dict.fromkeys(chats[:_NEWEST] + suspects[:_NEWEST]):
        catalog.examine_ends(chat)
    if any(chat.fault for chat in chats):
        catalog.report_faults(chats)
    else:
        catalog.report_unknown_rows(chats)


def list_sessions(store: CursorStore, workspace: str | None = None) -> Listing[CursorSession]:
    """The chats, newest first. Filtering by workspace does not change a chat's `index`."""
    with reading(store) as catalog:
        numbered = _numbered(catalog, workspace)
        _spot_check(catalog, [chat for _, chat in numbered])
        items: list[CursorSession] = [
            {
                "index": index,
                "id": chat.id,
                "name": chat.name,
                "workspace": chat.path,
                "created_at": stamp(chat.created),
                "updated_at": stamp(chat.updated),
            }
            for index, chat in numbered
        ]
        return {"items": items, "problems": catalog.problems()}


def _numbered(catalog: Catalog, workspace: str | None) -> list[tuple[int, Chat]]:
    numbered = list(enumerate(catalog.sessions, 1))
    if workspace is None:
        return numbered
    workspaces = find_workspaces(catalog, workspace)
    wanted = {seen_from(chat, workspaces) for chat in chats_in(catalog, workspaces)}
    return [(index, chat) for index, chat in numbered if chat in wanted]


def read_session(
    store: CursorStore, session: Session, *, artifacts: bool = True, data_dir: Path | None = None
) -> CursorChat:
    """One chat, by id or index, with its messages, its subagents, and its artifacts and images."""
    with reading(store) as catalog:
        finder = Artifacts(catalog, data_dir) if artifacts else None
        chat = read_chat(catalog, find_chat(catalog, session), finder)
        chat["problems"] += [found for found in catalog.problems() if found not in chat["problems"]]
        return chat


def read_chat(catalog: Catalog, chat: Chat, artifacts: Artifacts | None = None) -> CursorChat:
    problems: list[CursorProblem] = []

    def report(error: CarrelError) -> None:
        if (found := problem(error)) not in problems:
            problems.append(found)

    def messages(member: Chat) -> list[CursorMessage]:
        return [_with_image_files(catalog, found, report) for found in catalog.messages(member, report)]

    if chat.is_deleted:
        report(deleted(chat, "This is what its transcript holds."))

    family = catalog.family(chat)
    subagents: list[Subagent] = [
        {"id": member.id, "name": member.name, "messages": messages(member)} for member in family[1:]
    ]
    read: CursorChat = {
        "id": chat.id,
        "name": chat.name,
        "workspace": chat.path,
        "created_at": stamp(chat.created),
        "updated_at": stamp(chat.updated),
        "messages": messages(chat),
        "subagents": subagents,
        "artifacts": [],
        "images": [],
        "problems": problems,
    }
    problems += catalog.unknown_rows(family)
    if has_host_database(catalog.store, chat.id):
        detail = f"Cursor's agent host has a database for the chat {chat.id}, which Carrel does not read."
        report(CarrelError("unsupported_layout", detail, "Any messages that are only there are missing."))
    if artifacts:
        snapshots = artifacts.snapshots(chat, read["messages"], report)
        read["artifacts"] = [snapshot.artifact() for snapshot in snapshots]
        read["images"] = [
            Image(name=name, content=base64.b64encode(content).decode())
            for name, content in pasted_images(catalog, read, report)
        ]
    return read


def _with_image_files(catalog: Catalog, message: CursorMessage, report: Report) -> CursorMessage:
    """In place of what Cursor calls its images, the names of the files that are there."""
    metadata = message["metadata"]
    if "images" in metadata:
        variants = map(catalog.images.find, metadata.pop("image_files", ()))
        found = [files[0].name for files in variants if files]
        metadata |= {"image_files": found} if found else {}
        if len(found) < metadata["images"]:
            report(broken(f"An image of the message {message['id']} is not among Cursor's image files."))
    return message


def pasted_images(catalog: Catalog, read: CursorChat, report: Report) -> Iterator[tuple[str, bytes]]:
    messages = chain(read["messages"], *(subagent["messages"] for subagent in read["subagents"]))
    names = (name for message in messages for name in message["metadata"].get("image_files", ()))
    for name in dict.fromkeys(names):
        try:
            yield name, catalog.images.named(name).read_bytes()
        except OSError as error:
            report(broken(f"The image {name} cannot be read: {error.strerror}."))


def search(store: CursorStore, text: str, *, workspace: str | None = None, limit: int = 100) -> CursorMatches:
    """The messages that contain `text` in any case, newest chat first. Thinking, code and tools count."""
    if not text.strip() or limit < 1:
        detail = "A search needs some text, and a limit of at least 1."
        raise CarrelError("invalid_argument", detail, "Give the words to look for.")
    with reading(store) as catalog:
        numbered = _numbered(catalog, workspace)
        items = list(islice(_matches(catalog, text, numbered), limit + 1))
        heads = {chat for _, chat in numbered}
        catalog.report_unknown_rows([c for c in catalog.chats.values() if heads & {c, catalog.parent_of(c)}])
        return {"items": items[:limit], "truncated": len(items) > limit, "problems": catalog.problems()}


def _matches(catalog: Catalog, text: str, numbered: list[tuple[int, Chat]]) -> Iterator[CursorMatch]:
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    # JSON never escapes ASCII letters, so a row without this run of them need not be parsed.
    having = max(re.findall("[A-Za-z0-9_]+", text), key=len, default="").lower().encode()
    for index, chat in numbered:
        for member in catalog.family(chat):
            for message in catalog.messages(member, catalog.report, having):
                searched = [message["content"], *(message["metadata"].get(part) for part in _SEARCHED)]
                if found := next(filter(None, map(pattern.search, _strings(searched))), None):
                    yield {
                        "index": index,
                        "session_id": member.id,
                        "name": member.name,
                        "workspace": chat.path,
                        "message_id": message["id"],
                        "role": message["role"],
                        "timestamp": message["timestamp"],
                        "text": _excerpt(found),
                    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def _excerpt(found: re.Match[str]) -> str:
    start, end = max(found.start() - _AROUND, 0), found.end() + _AROUND
    words = " ".join(found.string[start:end].split())
    return ("…" if start else "") + words + ("…" if end < len(found.string) else "")
