"""A chat's own rows in the global database.

Their keys have the form `<kind>:<chat id>` or `<kind>:<chat id>:<more>`. The row of the kind `composerData:` is
the chat's *record*, and each row of the kind `bubbleId:` is one of its messages.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from carrel.cursor.json_values import UUID, Object, as_id, as_list, as_object, parse_json
from carrel.cursor.problems import broken_row
from carrel.cursor.storage.database import CONTENT, StateDb, key_after_prefix

RECORD = "composerData:"
BUBBLE = "bubbleId:"
ORDER_CHUNK = "composerConvHeaders:"
# These rows are addressed by their content and shared between chats: a move or copy leaves them alone.
SHARED_KINDS = ("agentKv:blob:", "composer.content.")
# The values of these rows are the user's files as they were, even where they happen to be JSON.
VERBATIM_KINDS = ("ofsContent:",)
KNOWN_KINDS = frozenset(
    (
        RECORD,
        BUBBLE,
        ORDER_CHUNK,
        *SHARED_KINDS,
        *VERBATIM_KINDS,
        "agentKv:bubbleCheckpoint:",
        "agentKv:checkpoint:",
        "bcCachedDetails:",
        "checkpointId:",
        "codeBlockDiff:",
        "codeBlockPartialInlineDiffFates:",
        "composerConversationState:",
        "composerDraft:",
        "composerRootWriterDiagnostic:",
        "composerTranscriptHeightTail:",
        "composerTranscriptHeightTailIde:",
        "composerVirtualRowHeights:",
        "inlineDiff:",
        "messageRequestContext:",
    )
)

_TWO_PART_KIND = "agentKv:"
_LAST_KEY = "\U0010ffff"
_LEADING_WORDS = re.compile(r"[A-Za-z]+(?:[.:](?:[A-Za-z]+|v\d+)(?=[.:]|$))*")
_CHAT_KIND = re.compile(r"(?!secret:)(agentKv:)?[A-Za-z][\w.-]*:", re.ASCII)
_SUBAGENT_FIELDS = ("subagentComposerIds", "subComposerIds")
_HEADER_FIELDS = (
    "name",
    "createdAt",
    "lastUpdatedAt",
    "unifiedMode",
    "forceMode",
    "subtitle",
    "isArchived",
    "isDraft",
    "subagentInfo",
)


class OwnKey(NamedTuple):
    """The key of one of a chat's rows, without the chat's id in the middle."""

    kind: str
    tail: str  # empty, or starts with a colon

    def of(self, chat_id: str) -> str:
        return self.kind + chat_id + self.tail


def recorded_ids(database: StateDb) -> set[str]:
    """The ids of all chats that have a record. Only the index is read."""
    chat_ids = (key.removeprefix(RECORD) for key in database.keys(RECORD))
    return set(filter(as_id, chat_ids))


def has_record(database: StateDb, chat_id: str) -> bool:
    return database.raw(RECORD + chat_id, CONTENT) is not None


def read_record(database: StateDb, chat_id: str) -> Object | None:
    """A chat's record, or None if it has none. Cursor leaves NULL in place of one that it discards."""
    raw = database.raw(RECORD + chat_id, CONTENT)
    if raw is None:
        return None
    record = parse_json(raw)
    if not isinstance(record, dict):
        raise broken_row(RECORD + chat_id)
    return record


def header_from(chat_id: str, record: Object) -> Object:
    """The header that a list would hold for the chat with this record."""
    fields = {field: record[field] for field in _HEADER_FIELDS if field in record}
    return {"type": "head", "composerId": chat_id} | fields


def parent_id(header_or_record: Object) -> str:
    """The id of the chat whose subagent this is, or an empty string."""
    return as_id(as_object(header_or_record.get("subagentInfo")).get("parentComposerId"))


def subagent_ids(record: Object) -> list[str]:
    named = []
    for field in _SUBAGENT_FIELDS:
        named += as_list(record.get(field))
    return [chat_id for chat_id in named if as_id(chat_id)]


def present_kinds(database: StateDb) -> list[str]:
    """Each kind of key in the database, such as `bubbleId:`. It takes one index seek for each kind."""
    kinds = []
    start = ""
    while (key := database.first_key(start)) is not None:
        shared_kind = next((kind for kind in SHARED_KINDS if key.startswith(kind)), None)
        if kind := shared_kind or _kind_of(key):
            kinds.append(kind)
            start = key_after_prefix(kind)
        else:
            start = key + "\x01"  # just after this key
    return kinds


def is_chat_kind(kind: str) -> bool:
    """Whether rows of this kind can be a chat's own. Those of shared rows, sign-ins and secrets cannot."""
    return bool(_CHAT_KIND.fullmatch(kind)) and not kind.startswith((*SHARED_KINDS, "cursorAuth"))


def _kind_of(key: str) -> str:
    """A key up to the colon that ends its kind, or an empty string if it has no such colon."""
    search_from = len(_TWO_PART_KIND) if key.startswith(_TWO_PART_KIND) else 0
    return key[: key.find(":", search_from) + 1]


def reportable_part(key: str) -> str:
    """The words at the start of a key. The rest can be an id or a path, which no report may show."""
    words = _LEADING_WORDS.match(key)
    return words.group() if words else "other"


def unknown_keys(database: StateDb) -> dict[str, list[str]]:
    """The keys of no known kind, by each id in them. Only the index between the known kinds is read."""
    known = sorted(KNOWN_KINDS)
    gap_starts = ["", *map(key_after_prefix, known)]
    gap_ends = [*known, _LAST_KEY]
    keys_by_id = defaultdict(list)
    for start, end in zip(gap_starts, gap_ends, strict=True):
        for key in database.keys_between(start, end):
            id_after_kind, _, _ = key.removeprefix(_kind_of(key)).partition(":")
            for chat_id in {id_after_kind, *UUID.findall(key)}:
                keys_by_id[chat_id].append(key)
    return dict(keys_by_id)


def own_keys(database: StateDb, kinds: list[str], chat_id: str) -> Iterator[OwnKey]:
    """The key of each row that the chat owns. `kinds` is from `present_kinds`, so unknown kinds count too."""
    for kind in kinds:
        if kind in SHARED_KINDS:
            continue
        stem = kind + chat_id
        if database.first_key(stem) == stem:
            yield OwnKey(kind, "")
        for key in database.keys(stem + ":"):
            yield OwnKey(kind, key.removeprefix(stem))
