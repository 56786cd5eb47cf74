"""Importing Cursor's chats into Carrel.

Each chat becomes a session with its messages, a note with the whole transcript, and its images and artifacts as
files. Ids and names are derived from Cursor's, so importing again updates the session.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from carrel.clock import rfc3339
from carrel.cursor import markdown
from carrel.cursor.artifacts import ArtifactFinder
from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import open_catalog
from carrel.cursor.chat_export import file_stem
from carrel.cursor.chats import Chat
from carrel.cursor.import_targets import ImportTarget
from carrel.cursor.json_values import Object, headline
from carrel.cursor.lookup import IdOrIndex, find_chat, find_chats_of_workspace, require_chats_or_workspace
from carrel.cursor.problems import is_not_understood, problem_from
from carrel.cursor.results import CursorChat, CursorMessage, CursorProblem, Imported, ImportReport
from carrel.cursor.storage.local_history import FileSnapshot
from carrel.cursor.storage.store import CursorStore
from carrel.cursor.whole_chat import read_pasted_images, read_whole_chat
from carrel.errors import CarrelError
from carrel.text.lookalikes import composed

_MOST_NAME_CHARS = 200
_MOST_QUESTION_CHARS = 120
# If one of these keeps a session from being made, no other chat would fare better.
_FATAL_CODES = ("unauthorized", "forbidden", "not_found", "read_only", "unavailable")


def import_sessions(
    store: CursorStore,
    into: ImportTarget,
    *,
    sessions: Sequence[IdOrIndex] = (),
    workspace: str | None = None,
    case_id: str | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
    data_dir: Path | None = None,
) -> ImportReport:
    """Import the given chats, or all those of a workspace. One chat's failure does not stop the rest."""
    require_chats_or_workspace(sessions, workspace)
    with open_catalog(store) as catalog:
        if workspace is None:
            chats = list(dict.fromkeys(find_chat(catalog, session) for session in sessions))
        else:
            chats = find_chats_of_workspace(catalog, workspace)
        finder = ArtifactFinder(catalog, data_dir)
        results: list[Imported] = []
        for chat in chats:
            results.append(_import_chat(catalog, finder, chat, into, case_id))
            progress(len(results), len(chats))
        return {"results": results, "problems": catalog.problems()}


def _import_chat(
    catalog: Catalog, finder: ArtifactFinder, chat: Chat, into: ImportTarget, case_id: str | None
) -> Imported:
    """Import one chat. The result is filled in step by step, so after a failure it says how far this came."""
    result: Imported = {
        "session_id": chat.id,
        "carrel_session_id": None,
        "note": None,
        "messages": 0,
        "artifacts": 0,
        "ok": False,
        "error": None,
    }
    # Files are named by the id, so that renaming the chat does not leave a second note.
    stem = f"cursor-{file_stem(chat.id)}"
    note_path = f"Notes/{stem}.md"
    image_folder = f"artifacts/{stem}/images"
    try:
        whole = read_whole_chat(catalog, chat)
        for problem in whole["problems"]:
            catalog.add_problem(problem)
        if refusal := _reason_to_refuse(whole):
            result["error"] = refusal
            return result

        session_id = into.open_session(_session_fields(whole, case_id))
        result["carrel_session_id"] = session_id
        into.add_messages(
            session_id, [_message_fields(message, image_folder) for message in whole["messages"]]
        )
        result["messages"] = len(whole["messages"])
        into.put_file(session_id, note_path, _note_text(whole, f"../{image_folder}").encode())
        result["note"] = note_path

        for name, content in read_pasted_images(catalog, whole, catalog.report):
            into.put_file(session_id, f"{image_folder}/{name}", content)
            result["artifacts"] += 1
        taken_paths: set[str] = set()
        for snapshot in finder.snapshots(chat, whole["messages"], catalog.report):
            path = _claim_artifact_path(snapshot, taken_paths)
            into.put_file(session_id, f"artifacts/{stem}/{path}", snapshot.content)
            result["artifacts"] += 1
        result["ok"] = True
    except CarrelError as error:
        if error.code in _FATAL_CODES and result["carrel_session_id"] is None:
            raise
        result["error"] = problem_from(error)
    return result


def _reason_to_refuse(chat: CursorChat) -> CursorProblem | None:
    """The problem that keeps a chat from being imported: it is not understood, or no message could be read.

    A session with less than the chat would pass for all of it, and would replace a whole note.
    """
    for problem in chat["problems"]:
        if is_not_understood(problem) or not chat["messages"]:
            return problem
    return None


def _session_fields(chat: CursorChat, case_id: str | None) -> Object:
    external_id = f"cursor:{file_stem(chat['id'])}"
    if case_id:  # one chat may be wanted in two cases, and then it is a session in each
        external_id += f":{case_id}"
    models = [model for message in chat["messages"] if (model := message["metadata"].get("model"))]
    origin = {name: chat.get(name) for name in ("id", "workspace", "created_at", "updated_at")}
    return {
        "external_id": external_id,
        "case_id": case_id,
        "name": _one_line(chat["name"]) or "Untitled",
        "type": "cursor",
        "model": _one_line(models[-1]) if models else None,
        "extra": {"cursor": origin},
    }


def _message_fields(message: CursorMessage, image_folder: str) -> Object:
    return {
        "external_id": f"cursor:{file_stem(message['id'])}",
        "role": message["role"],
        "content": message["content"] or markdown.message_markdown(message, image_folder),
        "metadata": message["metadata"],
        "created_at": message["timestamp"],
    }


def _note_text(chat: CursorChat, image_folder: str) -> str:
    """The transcript in Markdown, under a header that describes it by its name and first question."""
    from carrel.files.notes import header  # imported late, or every other command would wait for it

    name = _one_line(chat["name"])
    question = _one_line(_first_question(chat), _MOST_QUESTION_CHARS)
    description = f"Cursor chat: {name}"
    if question and not question.startswith(name.rstrip("…")):
        description += f" ({question})"
    # A NUL, as in a tool's dump of a binary file, would make the whole note count as binary.
    return header(description) + markdown.to_markdown(chat, image_folder).replace("\0", "\ufffd")


def _first_question(chat: CursorChat) -> str:
    for message in chat["messages"]:
        if message["role"] == "user" and message["content"].strip():
            return message["content"]
    return ""


def _one_line(text: str, limit: int = _MOST_NAME_CHARS) -> str:
    return headline(text.replace("\0", " "), limit)


def _claim_artifact_path(snapshot: FileSnapshot, taken_paths: set[str]) -> str:
    """Choose a path for a snapshot, and add it to `taken_paths`.

    The path is a folder named for the moment, and in it the file's own path, made portable. If that is taken, in
    any case or Unicode form, the folder's name gets a `+`.
    """
    from pathvalidate import sanitize_filename

    names = [sanitize_filename(name, "_", platform="universal") or "_" for name in snapshot.path.split("/")]
    folder = rfc3339(snapshot.saved_ms).replace(":", "")
    while True:
        path = "/".join((folder, *names))
        folded = composed(path).casefold()
        if folded not in taken_paths:
            taken_paths.add(folded)
            return path
        folder += "+"
