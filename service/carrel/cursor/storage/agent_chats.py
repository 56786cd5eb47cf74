"""The chats of Cursor's command-line agent: a folder for each, with a database of blobs named by their hash."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.json_values import Object, as_id, as_object, as_text, first_text, parse
from carrel.cursor.results import ChatNotUnderstood, CursorMessage
from carrel.cursor.storage import model_messages
from carrel.cursor.storage.database import Database
from carrel.cursor.storage.records import Report, broken
from carrel.cursor.storage.store import CursorStore, folders
from carrel.errors import CarrelError

WHY_FIXED = (
    "it is a chat of the command-line agent, whose messages hold their folder's path and are stored under "
    "their hash, so they cannot be changed"
)

# Fields of the root, which is a protobuf. An archive lists the messages that a summary has replaced.
_MESSAGE, _BRANCH, _ARCHIVE = 1, 2, 13
_HASH_BYTES = 32
_FIXED_BYTES = {1: 8, 5: 4}


class AgentChat(NamedTuple):
    folder: Path
    described: Object  # its meta.json, which early builds lack

    @property
    def database(self) -> Path:
        return self.folder / "store.db"

    def open(self) -> closing[Database]:
        label = f"the database of the command-line chat {self.folder.name}"
        return closing(Database(self.database, label).open_to_read())


def find(store: CursorStore, report: Report) -> dict[str, AgentChat]:
    """A start of the agent in which nothing was said leaves only a `meta.json`, and is no chat."""
    found = {}
    for parent in (*folders(store.home / "chats"), store.home / "acp-sessions") if store.home else ():
        for folder in folders(parent):
            chat = AgentChat(folder, _description(folder, report))
            if as_id(folder.name) and (chat.described.get("hasConversation") or chat.database.exists()):
                found[folder.name] = chat
    return found


def _description(folder: Path, report: Report) -> Object:
    described = None
    try:
        described = parse((folder / "meta.json").read_bytes())
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            return {}
    if not isinstance(described, dict):
        detail = f"The meta.json of the command-line chat {as_id(folder.name)} cannot be read."
        report(broken(detail, "The chat may be listed without its folder."))
    return as_object(described)


def header(chat: AgentChat) -> Object:
    """The database is opened only for what `meta.json` does not say."""
    name, created = first_text(chat.described, "title"), chat.described.get("createdAtMs")
    updated = chat.described.get("updatedAtMs")
    with suppress(CarrelError, OSError):  # reading its messages says what is wrong
        updated = updated or chat.database.stat().st_mtime_ns // 1_000_000
        if not (name and created):
            with chat.open() as database:
                meta = _meta(database)
            name, created = name or first_text(meta, "name"), created or meta.get("createdAt")
    return {"name": name, "createdAt": created, "lastUpdatedAt": updated}


def messages(chat: AgentChat, report: Report) -> list[CursorMessage]:
    """Without the system prompt and the description of the machine, which nobody typed."""
    chat_id, failures = chat.folder.name, list[CarrelError]()
    try:
        with chat.open() as database:
            root = _meta(database).get("latestRootBlobId")
            if root == "" and not database.query("SELECT 1 FROM blobs LIMIT 1"):
                return []
            stored = list(_stored(database, _listed(database, as_text(root), set()), failures.append))
            if doubt := database.doubt():
                report(doubt)
    except (CarrelError, ValueError, RecursionError) as error:
        why = (
            error.detail.rstrip(".") if isinstance(error, CarrelError) else "its list of messages is damaged"
        )
        report(ChatNotUnderstood(chat_id, why))
        return []
    found = model_messages.conversation(stored, lambda what: failures.append(_unread(chat_id, what)))
    if not found and (failures or not stored):
        report(ChatNotUnderstood(chat_id, "it has messages, but none could be read"))
    for failure in failures if found else failures[:1]:
        report(failure)
    return found


def _unread(chat_id: str, what: str) -> CarrelError:
    return broken(f"The command-line chat {chat_id} has {what}, which Carrel cannot read.")


def _meta(database: Database) -> Object:
    rows = database.query("SELECT CAST(value AS TEXT) FROM meta WHERE key = '0'") if database.exists else []
    with suppress(IndexError, TypeError, ValueError):
        if meta := as_object(parse(rows[0][0]) or parse(bytes.fromhex(rows[0][0]))):
            return meta
    raise database.not_understood("The chat's description", "is missing, or is not JSON")


def _blob(database: Database, blob_id: str) -> bytes | None:
    rows = database.query("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", [blob_id])
    return rows[0][0] if rows else None


def _listed(database: Database, blob_id: str, seen: set[str]) -> list[str]:
    """The ids of the messages below a node, oldest first."""
    if (node := _blob(database, blob_id)) is None:
        raise database.not_understood("A list of messages", "is missing")
    seen.add(blob_id)
    archived, current = list[str](), list[str]()
    for number, value in _fields(node):
        if len(value) == _HASH_BYTES and number == _MESSAGE:
            current.append(value.hex())
        elif len(value) == _HASH_BYTES and number in (_BRANCH, _ARCHIVE) and value.hex() not in seen:
            (archived if number == _ARCHIVE else current).extend(_listed(database, value.hex(), seen))
    return archived + current


def _stored(database: Database, blob_ids: list[str], report: Report) -> Iterator[tuple[str, Object]]:
    """Each message with an id that outlasts a summary. Saying the same twice gives the same blob twice."""
    times: Counter[str] = Counter()
    for blob_id in blob_ids:
        times[blob_id] += 1
        if isinstance(stored := parse(_blob(database, blob_id)), dict):
            yield f"{blob_id[:16]}-{times[blob_id]}", stored
        else:
            report(broken(f"The message {blob_id[:16]} in {database.label} is missing, or is not JSON."))


def _fields(node: bytes) -> Iterator[tuple[int, bytes]]:
    """The fields of a protobuf that hold bytes. Raises ValueError if it is none."""
    at = 0
    while at < len(node):
        tag, at = _varint(node, at)
        number, kind = divmod(tag, 8)
        if kind == 0:
            _, at = _varint(node, at)
        elif kind == 2:
            length, at = _varint(node, at)
            yield number, node[at : at + length]
            at += length
        elif kind in _FIXED_BYTES:
            at += _FIXED_BYTES[kind]
        else:
            raise ValueError(kind)
    if at > len(node):
        raise ValueError(at)


def _varint(node: bytes, start: int) -> tuple[int, int]:
    value = 0
    for position, byte in enumerate(node[start : start + 10]):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value, start + position + 1
    raise ValueError(start)
