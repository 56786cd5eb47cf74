"""An editor chat's messages in their order, and the signs that Cursor keeps them in a way that is new."""

from collections.abc import Iterator
from functools import cached_property

from carrel.cursor.json_values import Object, as_list, as_object, as_text, objects, parse
from carrel.cursor.results import ChatNotUnderstood, CursorMessage
from carrel.cursor.storage import diffs, injected_turns, records, tool_outcomes
from carrel.cursor.storage.bubbles import is_unreadable, message_from, time_of
from carrel.cursor.storage.database import CONTENT, StateDb
from carrel.cursor.storage.records import BUBBLE, CHUNK, Report, broken, broken_row
from carrel.errors import CarrelError

_ORDER = "fullConversationHeadersOnly"
UNREADABLE = "some messages have their content where Carrel does not look"
_LAST_MESSAGES = 3


def has_messages(record: Object) -> bool:
    inline = any(record.get(field) for field in (_ORDER, "conversation", "conversationMap"))
    return inline or bool(_logged(record, "count"))


class Conversations:
    def __init__(self, database: StateDb) -> None:
        self._database = database

    @cached_property
    def kinds(self) -> list[str]:
        return records.kinds(self._database)

    @cached_property
    def unknown_keys(self) -> dict[str, list[str]]:
        """By the id of the chat that they name."""
        return records.unknown_keys(self._database)

    def unknown_kinds(self, chat_id: str) -> str:
        keys = self.unknown_keys.get(chat_id, ())
        return ", ".join(sorted({records.words(key.partition(chat_id)[0]) for key in keys}))

    def messages(
        self, chat_id: str, record: Object | None, report: Report, having: bytes = b""
    ) -> Iterator[CursorMessage]:
        """Messages after the first may be skipped if they lack `having`. Broken rows are reported last."""
        gaps: list[str] = []
        failures: list[CarrelError] = []

        def failed(error: CarrelError) -> None:
            (report if isinstance(error, ChatNotUnderstood) else failures.append)(error)

        inline = _inline(record or {})
        order = self._order(chat_id, record or {}, gaps) or [{"bubbleId": bubble_id} for bubble_id in inline]
        found = self._read(chat_id, record or {}, order, failed, having)
        first = next(found, None)
        # A chat that a newer Cursor has continued starts in the old form, so its end is looked at too.
        last = [self._bubble(chat_id, entry, inline) for entry in order[-_LAST_MESSAGES:]]
        if any(bubble and is_unreadable(bubble) for bubble in last):
            report(ChatNotUnderstood(chat_id, UNREADABLE))
        is_whole = first is not None and record is not None and None not in last and not gaps
        if chat_id in self.unknown_keys and (not is_whole or self._has_unknown_messages(chat_id)):
            gaps.append(f"it has rows under keys that are not known ({self.unknown_kinds(chat_id)})")
        if first is None and record is not None and (order or self._was_used(chat_id, record)):
            gaps.insert(0, "it has messages, but none could be read")
        if gaps:
            report(ChatNotUnderstood(chat_id, "; ".join(gaps)))
        if first:
            yield first
            yield from found
        for failure in failures if first else failures[:1]:
            report(failure)

    def salvage(self, chat_id: str) -> list[CursorMessage]:
        """The messages of a chat whose order is lost. Theirs is a guess, and is marked as one."""
        prefix = f"{BUBBLE}{chat_id}:"
        order = [{"bubbleId": key.removeprefix(prefix)} for key in self._database.keys(prefix)]
        order.sort(key=lambda entry: time_of(self._bubble(chat_id, entry, {}) or {}) or 0)
        found = list(self._read(chat_id, {}, order, lambda error: None, b""))
        for message in found:
            message["metadata"]["inferred"] = "order"
        return found

    def _order(self, chat_id: str, record: Object, gaps: list[str]) -> list[Object]:
        """To Cursor 3.25 it is in the record. Since then it is in numbered rows, which the record counts."""
        order, count = objects(record.get(_ORDER)), _logged(record, "count")
        if order and len(order) >= (count or 0):
            return order
        prefix = f"{CHUNK}{chat_id}:"
        keys = self._database.keys(prefix)
        if (in_use := _logged(record, "chunkCount")) is not None:
            keys = [key for key in keys if key < f"{prefix}{in_use:06}"]
        chunks = [objects(parse(self._database.raw(key, CONTENT))) for key in keys]
        logged = [entry for chunk in chunks for entry in chunk][:count]
        if count and len(logged) < count:
            gaps.append(f"its order names {len(logged)} of its {count} messages")
        elif count is None and logged and not all(chunks):
            gaps.append("a part of its order cannot be read")
        return logged or order

    def _read(
        self, chat_id: str, record: Object, order: list[Object], report: Report, having: bytes
    ) -> Iterator[CursorMessage]:
        inline, unapplied, turns = (
            _inline(record),
            tool_outcomes.unapplied_edits(record),
            injected_turns.UserTurns(),
        )
        wanted = b""  # the first message is always read, to know that they can be
        for bubble_id, entry in {as_text(entry.get("bubbleId")): entry for entry in order}.items():
            key = f"{BUBBLE}{chat_id}:{bubble_id}"
            try:
                raw = self._database.raw(key, CONTENT)
                if raw and wanted and not (self._mentions(raw, wanted) or turns.can_learn_from(raw)):
                    continue
                stored = parse(raw) or inline.get(bubble_id)
                if not isinstance(stored, dict):
                    raise broken_row(key) if raw else broken_row(key, "is missing")
                bubble = entry | stored
                if message := message_from(bubble_id, bubble, unapplied.get(bubble_id)):
                    self._add_diff(key, stored, message, report)
                    if message["role"] == "user":
                        if turns.is_injected(bubble, message["content"]):
                            injected_turns.mark(message)
                        turns.learn_from(bubble)
                    wanted = having
                    yield message
                elif is_unreadable(bubble):
                    raise ChatNotUnderstood(chat_id, UNREADABLE)
            except CarrelError as error:
                report(error)

    def _mentions(self, raw: bytes, wanted: bytes) -> bool:
        edited = (self._database.raw(key, CONTENT) or b"" for key in diffs.content_keys(raw))
        return wanted in raw.lower() or any(wanted in text.lower() for text in edited)

    def _add_diff(self, key: str, bubble: Object, message: CursorMessage, report: Report) -> None:
        for call in message["metadata"].get("tool_calls", ()):
            if not diffs.add_stored(call, bubble, self._database):
                report(broken(f"The text of the edit in the row {key} is no longer in Cursor's database."))

    def _bubble(self, chat_id: str, entry: Object, inline: Object) -> Object | None:
        bubble_id = as_text(entry.get("bubbleId"))
        stored = parse(self._database.raw(f"{BUBBLE}{chat_id}:{bubble_id}", CONTENT)) or inline.get(bubble_id)
        return entry | stored if isinstance(stored, dict) else None

    def _has_unknown_messages(self, chat_id: str) -> bool:
        rows = (parse(self._database.raw(key, CONTENT)) for key in self.unknown_keys[chat_id])
        return any(_is_conversation(row, depth=4) or as_object(row).get("text") for row in rows)

    def _was_used(self, chat_id: str, record: Object) -> bool:
        answered = record.get("status") == "completed" and len(as_text(record.get("conversationState"))) > 1
        stated = answered or has_messages(record) or _is_conversation(record)
        prefix = f"{BUBBLE}{chat_id}:"
        return stated or (self._database.first_key(prefix) or "").startswith(prefix)


def _logged(record: Object, field: str) -> int | None:
    number = as_object(record.get("headerLog")).get(field)
    return number if isinstance(number, int) and number >= 0 else None


def _inline(record: Object) -> Object:
    """The messages that older builds keep in the record itself."""
    inline = {as_text(key): value for key, value in as_object(record.get("conversationMap")).items() if key}
    for position, bubble in enumerate(objects(record.get("conversation"))):
        bubble_id = as_text(bubble.get("bubbleId"))
        inline[bubble_id if bubble_id and inline.get(bubble_id, bubble) == bubble else str(position)] = bubble
    return inline


def _is_conversation(value: object, depth: int = 2) -> bool:
    """Whether this looks like a message or an entry of an order, or holds some."""
    fields = as_object(value)
    if "role" in fields and not fields.keys().isdisjoint(("content", "text", "message", "parts")):
        return True
    if fields.get("type") in (1, 2) and ("bubbleId" in fields or "text" in fields):
        return True
    return depth > 0 and any(
        _is_conversation(inner, depth - 1) for inner in as_list(value)[:1] or fields.values()
    )
