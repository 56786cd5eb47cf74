"""A chat's own rows in the global database: its record, and all else under its id."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from carrel.cursor.json_values import UUID, Object, as_id, as_list, as_object, parse
from carrel.cursor.storage.database import CONTENT, StateDb, past
from carrel.errors import CarrelError

RECORD, BUBBLE, CHUNK = "composerData:", "bubbleId:", "composerConvHeaders:"
# Addressed by their content and shared between chats: never copied, changed or deleted.
SHARED = ("agentKv:blob:", "composer.content.")
# The values of these rows are the user's files as they were, even where they happen to be JSON.
VERBATIM = ("ofsContent:",)
KNOWN_KINDS = frozenset(
    (
        *(RECORD, BUBBLE, CHUNK, *SHARED, *VERBATIM),
        *("checkpointId:", "messageRequestContext:", "agentKv:checkpoint:", "agentKv:bubbleCheckpoint:"),
        *("codeBlockDiff:", "codeBlockPartialInlineDiffFates:", "inlineDiff:", "bcCachedDetails:"),
        *("composerDraft:", "composerConversationState:", "composerRootWriterDiagnostic:"),
        *("composerTranscriptHeightTail:", "composerTranscriptHeightTailIde:", "composerVirtualRowHeights:"),
    )
)

_NESTED_KINDS = ("agentKv:",)
_LAST_KEY = "\U0010ffff"
_WORDS = re.compile(r"[A-Za-z]+(?:[.:](?:[A-Za-z]+|v\d+)(?=[.:]|$))*")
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


def words(key: str) -> str:
    """What a report may show of a key, which can end in an id or a path."""
    found = _WORDS.match(key)
    return found[0] if found else "other"


def unknown_keys(database: StateDb) -> dict[str, list[str]]:
    """The keys of no known kind, by each id in them. Only the index between the known kinds is read."""
    known, found = sorted(KNOWN_KINDS), defaultdict(list)
    for start, end in zip(["", *map(past, known)], [*known, _LAST_KEY], strict=True):
        for key in database.keys_between(start, end):
            for chat_id in {key.removeprefix(_kind(key)).partition(":")[0], *UUID.findall(key)}:
                found[chat_id].append(key)
    return dict(found)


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
