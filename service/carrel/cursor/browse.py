"""Listing, reading and searching chats. Nothing here writes."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from carrel.cursor.catalog import Catalog, reading
from carrel.cursor.chats import Chat
from carrel.cursor.lookup import Session, chats_in, find_chat, find_workspaces, seen_from
from carrel.cursor.results import (
    CursorChat,
    CursorMatch,
    CursorMatches,
    CursorMessage,
    CursorProblem,
    CursorSession,
    CursorWorkspace,
    Listing,
    Subagent,
    problem,
)
from carrel.cursor.storage.local_history import LocalHistory, Snapshot
from carrel.cursor.storage.store import CursorStore
from carrel.cursor.values import as_ms, stamp
from carrel.errors import CarrelError

_AROUND = 80
_SEARCHED = ("thinking", "tool_calls", "code_blocks", "error")


def list_workspaces(store: CursorStore) -> Listing[CursorWorkspace]:
    """Every workspace, by path, with its number of chats."""
    with reading(store) as catalog:
        counts = Counter(home.id for chat in catalog.sessions for home in chat.homes)
        items: list[CursorWorkspace] = [
            {"id": w.id, "path": w.path, "uri": w.place.uri if w.place else None, "sessions": counts[w.id]}
            for w in catalog.workspaces.values()
            if w.on_disk or counts[w.id]
        ]
        items.sort(key=lambda item: (item["path"] is None, item["path"] or "", item["id"]))
        return {"items": items, "problems": catalog.problems()}


def list_sessions(store: CursorStore, workspace: str | None = None) -> Listing[CursorSession]:
    """The chats, newest first. Filtering by workspace does not change a chat's `index`."""
    with reading(store) as catalog:
        items: list[CursorSession] = [
            {
                "index": index,
                "id": chat.id,
                "name": chat.name,
                "workspace": chat.path,
                "created_at": stamp(chat.created),
                "updated_at": stamp(chat.updated),
            }
            for index, chat in _numbered(catalog, workspace)
        ]
        return {"items": items, "problems": catalog.problems()}


def _numbered(catalog: Catalog, workspace: str | None) -> list[tuple[int, Chat]]:
    numbered = list(enumerate(catalog.sessions, 1))
    if workspace is None:
        return numbered
    workspaces = find_workspaces(catalog, workspace)
    wanted = {seen_from(chat, workspaces) for chat in chats_in(catalog, workspaces)}
    return [(index, chat) for index, chat in numbered if chat in wanted]


def read_session(store: CursorStore, session: Session, *, artifacts: bool = True) -> CursorChat:
    """One chat, by id or index, with its messages, its subagents and its artifacts."""
    with reading(store) as catalog:
        history = LocalHistory(store, catalog.report) if artifacts else None
        chat = read_chat(catalog, find_chat(catalog, session), history)
        chat["problems"] += [found for found in catalog.problems() if found not in chat["problems"]]
        return chat


def read_chat(catalog: Catalog, chat: Chat, history: LocalHistory | None = None) -> CursorChat:
    problems: list[CursorProblem] = []

    def messages(member: Chat) -> list[CursorMessage]:
        return list(catalog.messages(member, lambda error: problems.append(problem(error))))

    subagents: list[Subagent] = [
        {"id": member.id, "name": member.name, "messages": messages(member)}
        for member in catalog.family(chat)[1:]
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
        "problems": problems,
    }
    if history:
        read["artifacts"] = [snapshot.artifact() for snapshot in snapshots(history, chat, read)]
    return read


def snapshots(history: LocalHistory, chat: Chat, read: CursorChat) -> Iterator[Snapshot]:
    times = [chat.created, chat.updated, *(as_ms(message["timestamp"]) for message in read["messages"])]
    known = [at for at in times if at]
    if known and chat.workspace and (root := chat.workspace.place):
        # A multi-root workspace is a file, and its projects usually lie beside it.
        folder = root.join("..") if chat.workspace.multi_root else root
        yield from history.snapshots(folder, min(known), max(known))


def search(store: CursorStore, text: str, *, workspace: str | None = None, limit: int = 100) -> CursorMatches:
    """The messages that contain `text` in any case, newest chat first. Thinking, code and tools count."""
    if not text.strip() or limit < 1:
        detail = "A search needs some text, and a limit of at least 1."
        raise CarrelError("invalid_argument", detail, "Give the words to look for.")
    with reading(store) as catalog:
        items = list(islice(_matches(catalog, text, workspace), limit + 1))
        return {"items": items[:limit], "truncated": len(items) > limit, "problems": catalog.problems()}


def _matches(catalog: Catalog, text: str, workspace: str | None) -> Iterator[CursorMatch]:
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    # JSON never escapes ASCII letters, so a row without this run of them need not be parsed.
    having = max(re.findall("[A-Za-z0-9_]+", text), key=len, default="").lower().encode()
    for index, chat in _numbered(catalog, workspace):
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
