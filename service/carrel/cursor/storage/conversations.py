"""Reading an editor chat's messages from the global database, in the order of the conversation.

A chat's *order* is a list of `{bubbleId, type}` entries, and each entry names a row that holds one message. While
reading, `Conversations.messages` also watches for signs that Cursor stores the chat in a way that is new, and
reports those as `ChatNotUnderstood`.
"""

from collections.abc import Iterator
from functools import cached_property

from carrel.cursor.json_values import Object, as_list, as_object, as_text, objects, parse_json
from carrel.cursor.problems import ChatNotUnderstood, ReportProblem, broken_row, ignore_problem, unreadable
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import diffs, injected_turns, records, tool_outcomes
from carrel.cursor.storage.bubbles import is_unreadable, message_from_bubble, time_of
from carrel.cursor.storage.database import CONTENT, StateDb
from carrel.cursor.storage.records import BUBBLE, ORDER_CHUNK
from carrel.errors import CarrelError

CONTENT_ELSEWHERE = "some messages have their content where Carrel does not look"
_ORDER_FIELD = "fullConversationHeadersOnly"
_LAST_MESSAGES_EXAMINED = 3
_BUBBLE_TYPES = (1, 2)  # the user's and the assistant's


def has_messages(record: Object) -> bool:
    """Whether a chat's record says that it has any messages."""
    in_record = any(record.get(field) for field in (_ORDER_FIELD, "conversation", "conversationMap"))
    return in_record or bool(_header_log_number(record, "count"))


class Conversations:
    """The messages of all chats in the global database."""

    def __init__(self, database: StateDb) -> None:
        self._database = database

    @cached_property
    def kinds(self) -> list[str]:
        """Each kind of key that the database has."""
        return records.present_kinds(self._database)

    @cached_property
    def unknown_keys(self) -> dict[str, list[str]]:
        """The keys of no known kind, by the id of the chat that they name."""
        return records.unknown_keys(self._database)

    def describe_unknown_keys(self, chat_id: str) -> str:
        """The kinds of a chat's unknown keys, in words that a report may show."""
        kinds = set()
        for key in self.unknown_keys.get(chat_id, ()):
            before_id, _, _ = key.partition(chat_id)
            kinds.add(records.reportable_part(before_id))
        return ", ".join(sorted(kinds))

    def messages(
        self, chat_id: str, record: Object | None, report: ReportProblem, needle: bytes = b""
    ) -> Iterator[CursorMessage]:
        """The chat's messages. After the first, those without the lower-case `needle` may be skipped.

        Signs of a new format are reported before the first message, so a caller can stop there. Broken rows are
        reported after the last.
        """
        signs: list[str] = []
        broken_rows: list[CarrelError] = []

        def note_failure(error: CarrelError) -> None:
            if isinstance(error, ChatNotUnderstood):
                report(error)
            else:
                broken_rows.append(error)

        inline = _inline_bubbles(record or {})
        order = self._read_order(chat_id, record or {}, signs)
        if not order:
            order = [{"bubbleId": bubble_id} for bubble_id in inline]
        messages = self._read_in_order(chat_id, record or {}, order, note_failure, needle)
        first = next(messages, None)

        # A chat that a newer Cursor has continued starts in the old form, so its end is examined too.
        last = [self._read_bubble(chat_id, entry, inline) for entry in order[-_LAST_MESSAGES_EXAMINED:]]
        if any(bubble and is_unreadable(bubble) for bubble in last):
            report(ChatNotUnderstood(chat_id, CONTENT_ELSEWHERE))
        seems_whole = first is not None and record is not None and None not in last and not signs
        if chat_id in self.unknown_keys and (not seems_whole or self._has_unknown_messages(chat_id)):
            signs.append(f"it has rows under keys that are not known ({self.describe_unknown_keys(chat_id)})")
        if first is None and record is not None and (order or self._was_used(chat_id, record)):
            signs.insert(0, "it has messages, but none could be read")
        if signs:
            report(ChatNotUnderstood(chat_id, "; ".join(signs)))

        if first:
            yield first
            yield from messages
        else:
            del broken_rows[1:]  # one example is enough
        for error in broken_rows:
            report(error)

    def salvage(self, chat_id: str) -> list[CursorMessage]:
        """The messages of a chat whose order is lost. They are sorted by time, and marked as `inferred`."""
        prefix = f"{BUBBLE}{chat_id}:"
        order = [{"bubbleId": key.removeprefix(prefix)} for key in self._database.keys(prefix)]
        order.sort(key=lambda entry: time_of(self._read_bubble(chat_id, entry, {}) or {}) or 0)
        messages = list(self._read_in_order(chat_id, {}, order, ignore_problem, b""))
        for message in messages:
            message["metadata"]["inferred"] = "order"
        return messages

    def message_keys(self, chat_id: str) -> list[str]:
        """The keys of the rows that the chat's order names."""
        record = as_object(self._database.json_or_none(records.RECORD + chat_id, CONTENT))
        order = self._read_order(chat_id, record, signs=[])
        return [f"{BUBBLE}{chat_id}:{as_text(entry.get('bubbleId'))}" for entry in order]

    def with_order_in_record(self, chat_id: str, record: Object) -> Object:
        """The record as builds before 3.26 write it. Later ones convert such a record when they next write to it."""
        if "headerLog" not in record:
            return record
        older = {field: value for field, value in record.items() if field != "headerLog"}
        return older | {_ORDER_FIELD: self._read_order(chat_id, record, signs=[])}

    def _read_order(self, chat_id: str, record: Object, signs: list[str]) -> list[Object]:
        """The chat's order. If some of it is missing, that is added to `signs`.

        To Cursor 3.25 the order is in the record. Since then it is in numbered rows, which the record counts.
        """
        order_in_record = objects(record.get(_ORDER_FIELD))
        count = _header_log_number(record, "count")
        if order_in_record and len(order_in_record) >= (count or 0):
            return order_in_record
        prefix = f"{ORDER_CHUNK}{chat_id}:"
        keys = self._database.keys(prefix)
        chunks_in_use = _header_log_number(record, "chunkCount")
        if chunks_in_use is not None:
            keys = [key for key in keys if key < f"{prefix}{chunks_in_use:06}"]
        chunks = [objects(self._database.json_or_none(key, CONTENT)) for key in keys]
        order_in_rows = [entry for chunk in chunks for entry in chunk][:count]
        if count and len(order_in_rows) < count:
            signs.append(f"its order names {len(order_in_rows)} of its {count} messages")
        elif count is None and order_in_rows and not all(chunks):
            signs.append("a part of its order cannot be read")
        return order_in_rows or order_in_record

    def _read_in_order(
        self, chat_id: str, record: Object, order: list[Object], report: ReportProblem, needle: bytes
    ) -> Iterator[CursorMessage]:
        inline = _inline_bubbles(record)
        unapplied_edits = tool_outcomes.unapplied_edits(record)
        user_turns = injected_turns.UserTurns()
        entries = {as_text(entry.get("bubbleId")): entry for entry in order}
        may_skip = False  # the first message is always read, to know that the chat can be
        for bubble_id, entry in entries.items():
            key = f"{BUBBLE}{chat_id}:{bubble_id}"
            try:
                raw = self._database.raw(key, CONTENT)
                if raw and may_skip and not (self._mentions(raw, needle) or user_turns.can_learn_from(raw)):
                    continue
                stored = parse_json(raw) or inline.get(bubble_id)
                if not isinstance(stored, dict):
                    raise broken_row(key) if raw else broken_row(key, "is missing")
                bubble = entry | stored
                if message := message_from_bubble(bubble_id, bubble, unapplied_edits.get(bubble_id)):
                    self._add_diffs(key, stored, message, report)
                    if message["role"] == "user":
                        user_turns.mark_if_injected(message, bubble)
                    may_skip = bool(needle)
                    yield message
                elif is_unreadable(bubble):
                    raise ChatNotUnderstood(chat_id, CONTENT_ELSEWHERE)
            except CarrelError as error:
                report(error)

    def _mentions(self, raw: bytes, needle: bytes) -> bool:
        """Whether the needle is in a message's row, or in the text of a file that it edits."""
        if needle in raw.lower():
            return True
        file_texts = (self._database.raw(key, CONTENT) or b"" for key in diffs.content_keys(raw))
        return any(needle in text.lower() for text in file_texts)

    def _add_diffs(self, key: str, bubble: Object, message: CursorMessage, report: ReportProblem) -> None:
        for call in message["metadata"].get("tool_calls", ()):
            is_complete = diffs.add_stored(call, bubble, self._database)
            if not is_complete:
                detail = f"The text of the edit in the row {key} is no longer in Cursor's database."
                report(unreadable(detail))

    def _read_bubble(self, chat_id: str, entry: Object, inline: Object) -> Object | None:
        """The bubble that an entry of the order names, or None if it is missing or broken."""
        bubble_id = as_text(entry.get("bubbleId"))
        key = f"{BUBBLE}{chat_id}:{bubble_id}"
        stored = self._database.json_or_none(key, CONTENT) or inline.get(bubble_id)
        return entry | stored if isinstance(stored, dict) else None

    def _has_unknown_messages(self, chat_id: str) -> bool:
        """Whether any of the chat's rows under an unknown key seems to hold messages."""
        values = (self._database.json_or_none(key, CONTENT) for key in self.unknown_keys[chat_id])
        return any(_looks_like_messages(value, depth=4) or as_object(value).get("text") for value in values)

    def _was_used(self, chat_id: str, record: Object) -> bool:
        """Whether anything shows that the chat is more than an empty draft."""
        has_state = len(as_text(record.get("conversationState"))) > 1
        was_answered = record.get("status") == "completed" and has_state
        if was_answered or has_messages(record) or _looks_like_messages(record):
            return True
        prefix = f"{BUBBLE}{chat_id}:"
        return (self._database.first_key(prefix) or "").startswith(prefix)


def _header_log_number(record: Object, field: str) -> int | None:
    """A count in the record's `headerLog`, which describes the rows that hold the order."""
    number = as_object(record.get("headerLog")).get(field)
    return number if isinstance(number, int) and number >= 0 else None


def _inline_bubbles(record: Object) -> Object:
    """The bubbles that older builds keep in the record itself, by id."""
    inline = {as_text(key): value for key, value in as_object(record.get("conversationMap")).items() if key}
    for position, bubble in enumerate(objects(record.get("conversation"))):
        bubble_id = as_text(bubble.get("bubbleId"))
        is_taken = inline.get(bubble_id, bubble) != bubble
        if not bubble_id or is_taken:
            bubble_id = str(position)
        inline[bubble_id] = bubble
    return inline


def _looks_like_messages(value: object, depth: int = 2) -> bool:
    """Whether a value looks like a message or an entry of an order, or holds one within `depth` levels."""
    fields = as_object(value)
    if "role" in fields and not fields.keys().isdisjoint(("content", "text", "message", "parts")):
        return True
    if fields.get("type") in _BUBBLE_TYPES and ("bubbleId" in fields or "text" in fields):
        return True
    if depth == 0:
        return False
    samples = as_list(value)[:1] or fields.values()  # of a list, the first item tells
    return any(_looks_like_messages(inner, depth - 1) for inner in samples)
