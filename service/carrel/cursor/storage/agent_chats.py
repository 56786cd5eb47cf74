"""Finding and reading the chats of Cursor's command-line agent.

Each chat is a folder under `~/.cursor`, with a `meta.json` and a `store.db`. That database holds blobs, named by
their hash. The root blob is a protobuf that lists the other blobs in order, and each of those is a message in JSON.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.json_values import Object, as_id, as_object, as_text, first_text, parse_json
from carrel.cursor.problems import ChatNotUnderstood, ReportProblem, unreadable
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import model_messages, protobuf
from carrel.cursor.storage.database import CursorDatabase
from carrel.cursor.storage.store import CursorStore, folders_in
from carrel.errors import CarrelError

WHY_IMMOVABLE = (
    "it is a chat of the command-line agent, whose messages hold their folder's path and are stored under "
    "their hash, so they cannot be changed"
)

# The protobuf fields of a list of messages. Each holds the hash of a blob.
_MESSAGE_FIELD = 1
_BRANCH_FIELD = 2  # a further list
_ARCHIVE_FIELD = 13  # a list of the messages that a summary has replaced
_HASH_BYTES = 32
_SHORT_ID_CHARS = 16


class AgentChat(NamedTuple):
    """One chat of the command-line agent. The name of its folder is its id."""

    folder: Path
    description: Object  # its meta.json, which early builds lack

    @property
    def database(self) -> Path:
        return self.folder / "store.db"

    def open(self) -> closing[CursorDatabase]:
        label = f"the database of the command-line chat {self.folder.name}"
        return closing(CursorDatabase(self.database, label).open_to_read())


def find_agent_chats(store: CursorStore, report: ReportProblem) -> dict[str, AgentChat]:
    """The agent's chats, by id. A run in which nothing was said leaves only a `meta.json`, and is no chat."""
    if store.home is None:
        return {}
    chats = {}
    for parent in (*folders_in(store.home / "chats"), store.home / "acp-sessions"):
        for folder in folders_in(parent):
            chat = AgentChat(folder, _read_description(folder, report))
            if as_id(folder.name) and (chat.description.get("hasConversation") or chat.database.exists()):
                chats[folder.name] = chat
    return chats


def _read_description(folder: Path, report: ReportProblem) -> Object:
    try:
        description = parse_json((folder / "meta.json").read_bytes())
    except FileNotFoundError:
        return {}
    except OSError:
        description = None
    if not isinstance(description, dict):
        detail = f"The meta.json of the command-line chat {as_id(folder.name)} cannot be read."
        report(unreadable(detail, "The chat may be listed without its folder."))
    return as_object(description)


def read_header(chat: AgentChat) -> Object:
    """The chat's name and times, as a list's header. The database is opened only if `meta.json` lacks them."""
    name = first_text(chat.description, "title")
    created = chat.description.get("createdAtMs")
    updated = chat.description.get("updatedAtMs")
    with suppress(CarrelError, OSError):  # reading its messages says what is wrong
        updated = updated or chat.database.stat().st_mtime_ns // 1_000_000
        if not (name and created):
            with chat.open() as database:
                meta = _read_meta(database)
            name = name or first_text(meta, "name")
            created = created or meta.get("createdAt")
    return {"name": name, "createdAt": created, "lastUpdatedAt": updated}


def read_messages(chat: AgentChat, report: ReportProblem) -> list[CursorMessage]:
    """The chat's messages, without the system prompt and the description of the machine."""
    chat_id = chat.folder.name
    failures: list[CarrelError] = []
    try:
        with chat.open() as database:
            root_id = _read_meta(database).get("latestRootBlobId")
            if root_id == "" and not database.first_value("SELECT 1 FROM blobs LIMIT 1"):
                return []
            blob_ids = _message_blob_ids(database, as_text(root_id), visited=set())
            stored = list(_stored_messages(database, blob_ids, failures.append))
            if warning := database.incomplete_read():
                report(warning)
    except CarrelError as error:
        report(ChatNotUnderstood(chat_id, error.detail.rstrip(".")))
        return []
    except (ValueError, RecursionError):
        report(ChatNotUnderstood(chat_id, "its list of messages is damaged"))
        return []

    def note_unknown(what: str) -> None:
        failures.append(unreadable(f"The command-line chat {chat_id} has {what}, which Carrel cannot read."))

    messages = model_messages.read_conversation(stored, note_unknown)
    if not messages and (failures or not stored):
        report(ChatNotUnderstood(chat_id, "it has messages, but none could be read"))
        del failures[1:]  # one example is enough
    for failure in failures:
        report(failure)
    return messages


def _read_meta(database: CursorDatabase) -> Object:
    """The one row of the table `meta`, which is JSON, or JSON in hexadecimal."""
    text = None
    if database.exists:
        text = database.first_value("SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'")
    with suppress(ValueError):
        if text and (meta := as_object(parse_json(text) or parse_json(bytes.fromhex(text)))):
            return meta
    raise database.not_understood("The chat's description", "is missing, or is not JSON")


def _read_blob(database: CursorDatabase, blob_id: str) -> bytes | None:
    blob: bytes | None = database.first_value("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", [blob_id])
    return blob


def _message_blob_ids(database: CursorDatabase, list_id: str, visited: set[str]) -> list[str]:
    """The ids of the messages in a list and in the lists that it names, oldest first."""
    blob = _read_blob(database, list_id)
    if blob is None:
        raise database.not_understood("A list of messages", "is missing")
    visited.add(list_id)
    archived: list[str] = []
    current: list[str] = []
    for field_number, value in protobuf.byte_fields(blob):
        if len(value) != _HASH_BYTES:
            continue
        blob_id = value.hex()
        if field_number == _MESSAGE_FIELD:
            current.append(blob_id)
        elif field_number == _BRANCH_FIELD and blob_id not in visited:
            current += _message_blob_ids(database, blob_id, visited)
        elif field_number == _ARCHIVE_FIELD and blob_id not in visited:
            archived += _message_blob_ids(database, blob_id, visited)
    return archived + current


def _stored_messages(
    database: CursorDatabase, blob_ids: list[str], report: ReportProblem
) -> Iterator[tuple[str, Object]]:
    """Each message's id and JSON.

    The id is made from the blob's, so that it outlasts a summary. It ends in a count, because saying the same
    twice gives the same blob twice.
    """
    occurrences: Counter[str] = Counter()
    for blob_id in blob_ids:
        occurrences[blob_id] += 1
        short_id = blob_id[:_SHORT_ID_CHARS]
        stored = parse_json(_read_blob(database, blob_id))
        if isinstance(stored, dict):
            yield f"{short_id}-{occurrences[blob_id]}", stored
        else:
            report(unreadable(f"The message {short_id} in {database.label} is missing, or is not JSON."))
