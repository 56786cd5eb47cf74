"""A chat's own rows in the global database: its record, its messages, and all else under its id."""

from collections.abc import Callable, Iterator

from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.bubbles import message_from
from carrel.cursor.storage.database import CONTENT, StateDb, past
from carrel.cursor.values import Object, as_id, as_list, as_ms, as_object, objects, parse
from carrel.errors import CarrelError

RECORD, BUBBLE = "composerData:", "bubbleId:"
# Addressed by their content and shared between chats: never copied, changed or deleted.
SHARED = ("agentKv:blob:", "composer.content.")
# The values of these rows are the user's files as they were, even where they happen to be JSON.
VERBATIM = ("ofsContent:",)

_NESTED_KINDS = ("agentKv:",)
_ORDER = "fullConversationHeadersOnly"
_CHILD_FIELDS = ("subagentComposerIds", "subComposerIds")
_HEADER_FIELDS = (
    *("name", "createdAt", "lastUpdatedAt", "unifiedMode", "forceMode", "subtitle"),
    *("isArchived", "isDraft", "subagentInfo"),
)

Report = Callable[[CarrelError], None]


def ids(database: StateDb) -> list[str]:
    """Read from the index alone."""
    return [key.removeprefix(RECORD) for key in database.keys(RECORD) if as_id(key.removeprefix(RECORD))]


def read(database: StateDb, chat_id: str) -> Object | None:
    """None if there is no record. Cursor leaves NULL in place of one that it discards."""
    raw = database.raw(RECORD + chat_id, CONTENT)
    if raw is None:
        return None
    record = parse(raw)
    if not isinstance(record, dict):
        raise broken_row(RECORD + chat_id)
    return record


def broken(detail: str, hint: str = "The rest was read.") -> CarrelError:
    return CarrelError("broken_row", detail, hint)


def broken_row(key: str, why: str = "is not a JSON object") -> CarrelError:
    return broken(f"The row {key} {why}.", "The rest was read. Cursor cannot show this row either.")


def header(chat_id: str, record: Object) -> Object:
    """What a list would hold for this chat."""
    return {"type": "head", "composerId": chat_id} | {f: record[f] for f in _HEADER_FIELDS if f in record}


def parent(header_or_record: Object) -> str:
    return as_id(as_object(header_or_record.get("subagentInfo")).get("parentComposerId"))


def children(record: Object) -> list[str]:
    return [child for field in _CHILD_FIELDS for child in as_list(record.get(field)) if as_id(child)]


def has_messages(record: Object) -> bool:
    return any(record.get(field) for field in (_ORDER, "conversation", "conversationMap"))


def messages(
    database: StateDb, chat_id: str, record: Object, report: Report, having: bytes = b""
) -> Iterator[CursorMessage]:
    """The messages in the record's order. A row without `having` in it, in any case, is not parsed."""
    inline = {key: value for key, value in as_object(record.get("conversationMap")).items() if as_id(key)}
    for position, bubble in enumerate(objects(record.get("conversation"))):
        bubble_id = as_id(bubble.get("bubbleId"))
        inline[bubble_id if bubble_id and inline.get(bubble_id, bubble) == bubble else str(position)] = bubble
    order = objects(record.get(_ORDER)) or [{"bubbleId": bubble_id} for bubble_id in inline]
    for bubble_id, entry in {as_id(entry.get("bubbleId")): entry for entry in order}.items():
        key = f"{BUBBLE}{chat_id}:{bubble_id}"
        try:
            raw = database.raw(key, CONTENT)
        except CarrelError as error:
            report(error)
            continue
        if raw and having and having not in raw.lower():
            continue
        stored = parse(raw) or inline.get(bubble_id)
        if not isinstance(stored, dict):
            report(broken_row(key) if raw else broken_row(key, "is missing"))
        elif message := message_from(bubble_id, entry | stored):
            yield message


def salvage(database: StateDb, chat_id: str) -> list[CursorMessage]:
    """The messages of a chat whose record is lost. Their order is a guess, and is marked as one."""
    prefix, found = f"{BUBBLE}{chat_id}:", []
    for key in database.keys(prefix):
        if message := message_from(key.removeprefix(prefix), as_object(parse(database.raw(key, CONTENT)))):
            message["metadata"]["inferred"] = "order"
            found.append(message)
    return sorted(found, key=lambda message: as_ms(message["timestamp"]) or 0)


def kinds(database: StateDb) -> list[str]:
    """The prefix of each kind of key, such as `bubbleId:`, found with one index seek for each kind."""
    found, start = [], ""
    while (key := database.first_key(start)) is not None:
        kind = next((shared for shared in SHARED if key.startswith(shared)), None) or _kind(key)
        if kind:
            found.append(kind)
        start = past(kind) if kind else key + "\x01"
    return found


def _kind(key: str) -> str:
    outer = next((kind for kind in _NESTED_KINDS if key.startswith(kind)), "")
    return key[: key.find(":", len(outer)) + 1]


def own_keys(database: StateDb, all_kinds: list[str], chat_id: str) -> Iterator[tuple[str, str]]:
    """Each key that the chat owns, as its kind and what follows the id. Unknown kinds count too."""
    for kind in all_kinds:
        if kind in SHARED:
            continue
        stem = kind + chat_id
        if database.first_key(stem) == stem:
            yield kind, ""
        for key in database.keys(stem + ":"):
            yield kind, key.removeprefix(stem)
