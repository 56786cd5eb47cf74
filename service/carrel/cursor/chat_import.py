"""Chats as Carrel sessions: messages, a transcript note and artifacts. Importing again updates them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from carrel.clock import rfc3339
from carrel.cursor import markdown
from carrel.cursor.artifacts import Artifacts
from carrel.cursor.browse import pasted_images, read_chat
from carrel.cursor.catalog import Catalog, reading
from carrel.cursor.chat_export import file_stem
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import Object, headline
from carrel.cursor.lookup import Session, all_chats_in, find_chat, require_one
from carrel.cursor.results import (
    CursorChat,
    CursorProblem,
    Imported,
    ImportReport,
    is_not_understood,
    problem,
)
from carrel.cursor.storage.local_history import Snapshot
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError
from carrel.text.lookalikes import composed

_NAME_CHARS = 200
# After one of these, no other chat would fare better.
_FATAL = ("unauthorized", "forbidden", "not_found", "read_only", "unavailable")


class ImportTarget(Protocol):
    """A Carrel to import into: `Local` or `Remote`. Fields are those of the HTTP API."""

    def open_session(self, fields: Object) -> str:
        """Make or update the session with this `external_id`, and return its id."""

    def add_messages(self, session_id: str, messages: list[Object]) -> None: ...

    def put_file(self, session_id: str, path: str, content: bytes) -> None: ...


def import_sessions(
    store: CursorStore,
    into: ImportTarget,
    *,
    sessions: Sequence[Session] = (),
    workspace: str | None = None,
    case_id: str | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
    data_dir: Path | None = None,
) -> ImportReport:
    """Import the given chats, or all those of a workspace. One chat's failure does not stop the rest."""
    require_one(sessions, workspace)
    with reading(store) as catalog:
        named = [find_chat(catalog, session) for session in sessions]
        chats = list(dict.fromkeys(named)) if workspace is None else all_chats_in(catalog, workspace)
        artifacts, results = Artifacts(catalog, data_dir), list[Imported]()
        for chat in chats:
            results.append(_import(catalog, artifacts, chat, into, case_id))
            progress(len(results), len(chats))
        return {"results": results, "problems": catalog.problems()}


def _import(
    catalog: Catalog, artifacts: Artifacts, chat: Chat, into: ImportTarget, case_id: str | None
) -> Imported:
    result: Imported = {
        "session_id": chat.id,
        "carrel_session_id": None,
        "note": None,
        "messages": 0,
        "artifacts": 0,
        "ok": False,
        "error": None,
    }
    try:
        read, stem = read_chat(catalog, chat), f"cursor-{file_stem(chat.id)}"
        for found in read["problems"]:
            catalog.note(found)
        if refusal := _refusal(read):
            result["error"] = refusal
            return result
        images_at = f"artifacts/{stem}/images"
        session_id = result["carrel_session_id"] = into.open_session(_session(read, case_id))
        into.add_messages(session_id, list(_messages(read, images_at)))
        result["messages"] = len(read["messages"])
        # The note is named by the id, so that renaming the chat does not leave a second one.
        into.put_file(session_id, f"Notes/{stem}.md", _note(read, f"../{images_at}").encode())
        result["note"] = f"Notes/{stem}.md"
        for name, content in pasted_images(catalog, read, catalog.report):
            into.put_file(session_id, f"{images_at}/{name}", content)
            result["artifacts"] += 1
        taken: set[str] = set()
        for snapshot in artifacts.snapshots(chat, read["messages"], catalog.report):
            into.put_file(session_id, f"artifacts/{stem}/{_artifact_path(snapshot, taken)}", snapshot.content)
            result["artifacts"] += 1
        result["ok"] = True
    except CarrelError as error:
        if error.code in _FATAL and result["carrel_session_id"] is None:
            raise
        result["error"] = problem(error)
    return result


def _refusal(chat: CursorChat) -> CursorProblem | None:
    """A session with less than the chat would pass for all of it, and would replace a whole note."""
    fatal = (found for found in chat["problems"] if is_not_understood(found) or not chat["messages"])
    return next(fatal, None)


def _session(chat: CursorChat, case_id: str | None) -> Object:
    models = [model for message in chat["messages"] if (model := message["metadata"].get("model"))]
    origin = {name: chat.get(name) for name in ("id", "workspace", "created_at", "updated_at")}
    return {
        # One chat may be wanted in two cases, and then it is a session in each.
        "external_id": f"cursor:{file_stem(chat['id'])}" + (f":{case_id}" if case_id else ""),
        "case_id": case_id,
        "name": _label(chat["name"]) or "Untitled",
        "type": "cursor",
        "model": _label(models[-1]) if models else None,
        "extra": {"cursor": origin},
    }


def _messages(chat: CursorChat, images_at: str) -> Iterator[dict[str, Any]]:
    for message in chat["messages"]:
        yield {
            "external_id": f"cursor:{file_stem(message['id'])}",
            "role": message["role"],
            "content": message["content"] or markdown.body(message, images_at),
            "metadata": message["metadata"],
            "created_at": message["timestamp"],
        }


def _note(chat: CursorChat, images_at: str) -> str:
    from carrel.files.notes import header  # every other command would wait for it

    asked = next((m["content"] for m in chat["messages"] if m["role"] == "user" and m["content"].strip()), "")
    name, question = _label(chat["name"]), _label(asked, 120)
    says_more = question and not question.startswith(name.rstrip("…"))
    description = f"Cursor chat: {name} ({question})" if says_more else f"Cursor chat: {name}"
    # A NUL, as in a tool's dump of a binary file, would make the whole note count as binary.
    return header(description) + markdown.page(chat, images_at).replace("\0", "\ufffd")


def _label(text: str, limit: int = _NAME_CHARS) -> str:
    return headline(text.replace("\0", " "), limit)


def _artifact_path(snapshot: Snapshot, taken: set[str]) -> str:
    """A folder for each moment, and in it the file's own path, made portable."""
    from pathvalidate import sanitize_filename

    names = [sanitize_filename(name, "_", platform="universal") or "_" for name in snapshot.path.split("/")]
    moment = rfc3339(snapshot.at).replace(":", "")
    while composed(path := "/".join((moment, *names))).casefold() in taken:
        moment += "+"
    taken.add(composed(path).casefold())
    return path
