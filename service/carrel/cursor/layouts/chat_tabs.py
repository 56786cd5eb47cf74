"""The layout of the oldest chat panel, which keeps whole chats, as *tabs*, in the workspace's database.

A tab sometimes lacks a reply that the workspace's prompt log (`prompt_log.py`) still has. Reading puts such
replies back, and a migration takes a tab's part of the log along.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from carrel.cursor.json_values import Object, as_id, as_list, as_ms, as_object, first_text, headline, objects
from carrel.cursor.layouts import prompt_log, workspace_list
from carrel.cursor.layouts.interface import (
    ChatList,
    ChatTransfer,
    ListedChat,
    ListLayout,
    MigratingChat,
    Standing,
)
from carrel.cursor.layouts.prompt_log import GENERATIONS_KEY, PROMPTS_KEY, LoggedExchange
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.bubbles import message_from_bubble
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.pending_edits import PendingEdits

_KEY = "workbench.panel.aichat.view.aichat.chatdata"
# The fields under which builds list their tabs, each with the field in which a tab lists its messages.
_MESSAGES_FIELD_BY_LIST = {"tabs": "bubbles", "threads": "messages"}
_ID_FIELDS = ("tabId", "threadId", "id")
_END_TIME_FIELDS = ("lastSendTime", "lastUpdatedAt", "timestamp")


@dataclass
class _Tab:
    id: str
    stored: Object
    messages: list[CursorMessage]
    list_field: str = ""  # `tabs` or `threads`
    why_immovable: str = ""
    exchanges: list[LoggedExchange] = field(default_factory=list)  # its part of the prompt log


class CarriedTab(NamedTuple):
    """A tab outside any database, as a pack holds it."""

    list_field: str
    stored: Object
    log_entries: list[tuple[str, Object]]  # its part of the prompt log, each entry with its key

    @classmethod
    def parse(cls, value: object, tab_id: str) -> Self:
        """The tab with this id in a pack's JSON. Raises ValueError if it is not one."""
        match value:
            case {
                "list_field": "tabs" | "threads" as list_field,
                "stored": dict(stored),
                "log_entries": list(log),
            }:
                tab = cls(list_field, stored, list(map(_parse_log_entry, log)))
                if _stored_id(stored) == tab_id and tab.messages():
                    return tab
        raise ValueError("not a tab")

    def messages(self) -> list[CursorMessage]:
        return _messages_in(self.stored.get(_MESSAGES_FIELD_BY_LIST[self.list_field]))

    def rewritten(self, rewrite: Callable[[Any], Any], new_id: str, new_title: str | None) -> Self:
        stored = rewrite(self.stored)
        stored |= {
            id_field: new_id
            for id_field in _ID_FIELDS
            if self.stored.get(id_field) == _stored_id(self.stored)
        }
        if new_title:
            stored["chatTitle"] = new_title
        return self._replace(stored=stored)


def _parse_log_entry(value: object) -> tuple[str, Object]:
    match value:
        case [str(key), dict(entry)] if key in (PROMPTS_KEY, GENERATIONS_KEY):
            return key, entry
    raise ValueError("not an entry of the prompt log")


def _read(database: StateDb) -> ChatList | None:
    entries = [ListedChat(tab.id, None, _header(tab), tab.why_immovable) for tab in _read_tabs(database)]
    return ChatList("chat_tabs", Standing.LIVE, entries) if entries else None


def _read_messages(database: StateDb) -> dict[str, list[CursorMessage]]:
    return {tab.id: tab.messages for tab in _read_tabs(database)}


def _read_tabs(database: StateDb) -> list[_Tab]:
    """The tabs that have messages, completed from the prompt log. What is left of the log is one more tab."""
    tabs = _stored_tabs(database)
    log = prompt_log.read_exchanges(database)
    questions = [(tab, message) for tab in tabs for message in tab.messages if message["role"] == "user"]
    matches = prompt_log.match_to_questions(log, [message for _, message in questions])
    for position, exchange in sorted(matches.items()):
        tab, question = questions[position]
        tab.exchanges.append(exchange)
        _restore_reply(tab, question, exchange)
    if leftovers := _leftover_exchanges(database, log, tabs):
        tabs.append(
            _Tab(
                id=f"prompts-{database.workspace_id}",
                stored={"chatTitle": "Prompts outside any chat"},
                messages=prompt_log.as_conversation(leftovers),
                why_immovable="it is pieced together from the workspace's prompt log",
            )
        )
    return [tab for tab in tabs if tab.messages]


def _stored_tabs(database: StateDb) -> list[_Tab]:
    document = database.document(_KEY)
    lists = {list_field: as_object(document).get(list_field) for list_field in _MESSAGES_FIELD_BY_LIST}
    if document and not any(isinstance(stored_tabs, list) for stored_tabs in lists.values()):
        raise database.not_understood(f"The value of {_KEY}")
    tabs: dict[str, _Tab] = {}
    for list_field, stored_tabs in lists.items():
        for position, stored in enumerate(objects(stored_tabs)):
            messages = _messages_in(stored.get(_MESSAGES_FIELD_BY_LIST[list_field]))
            tab = _Tab(_stored_id(stored), stored, messages, list_field)
            if not tab.id or tab.id in tabs:
                tab.id = f"{database.workspace_id}-{list_field}-{position}"
                tab.why_immovable = "it has no id of its own"
            tabs[tab.id] = tab
    return list(tabs.values())


def _stored_id(stored_tab: object) -> str:
    return as_id(first_text(as_object(stored_tab), *_ID_FIELDS))


def _messages_in(bubbles: object) -> list[CursorMessage]:
    messages = []
    for position, bubble in enumerate(objects(bubbles)):
        if message := message_from_bubble(as_id(bubble.get("id")) or str(position), bubble):
            messages.append(message)
    return messages


def _restore_reply(tab: _Tab, question: CursorMessage, exchange: LoggedExchange) -> None:
    """Insert the logged reply after the question, unless the tab has one there."""
    position = next(index for index, message in enumerate(tab.messages) if message is question)
    following = position + 1
    is_answered = following < len(tab.messages) and tab.messages[following]["role"] != "user"
    if exchange.reply and not is_answered:
        tab.messages.insert(following, exchange.reply_message(f"{question['id']}-reply"))


def _leftover_exchanges(
    database: StateDb, log: list[LoggedExchange], tabs: list[_Tab]
) -> list[LoggedExchange]:
    """The exchanges that hold something which no chat does."""
    matched = {exchange for tab in tabs for exchange in tab.exchanges}
    known_texts = {message["content"].strip() for tab in tabs for message in tab.messages} | {""}
    # Newer builds log the prompts of their own chats too, without replies. Those would be duplicates.
    has_newer_chats = database.raw(workspace_list.KEY) or any(exchange.is_of_newer_chat for exchange in log)
    leftovers = []
    for exchange in log:
        has_new_reply = exchange.reply.strip() not in known_texts
        has_new_question = not has_newer_chats and exchange.question.strip() not in known_texts
        if exchange not in matched and (has_new_reply or has_new_question):
            leftovers.append(exchange)
    return leftovers


def _header(tab: _Tab) -> Object:
    message_times = _valid_times([message["timestamp"] for message in tab.messages])
    end_times = _valid_times([tab.stored.get(name) for name in _END_TIME_FIELDS])
    return {
        "name": first_text(tab.stored, "chatTitle", "title", "name") or headline(tab.messages[0]["content"]),
        "createdAt": as_ms(tab.stored.get("createdAt")) or min(message_times, default=None),
        "lastUpdatedAt": max(message_times + end_times, default=None),
    }


def _valid_times(values: list[Any]) -> list[int]:
    return [time_ms for time_ms in map(as_ms, values) if time_ms]


def _write(transfer: ChatTransfer) -> None:
    for source_id, source in transfer.source_edits.items():
        chats = {chat.id: chat for chat in transfer.chats if chat.source_id == source_id}
        if not chats:
            continue
        for tab in _read_tabs(source.database):
            if chat := chats.get(tab.id):
                _add_tab(transfer.destination_edits, tab, chat)
                if transfer.is_move:
                    _remove_tab(source, tab)


def _log_entries(tab: _Tab) -> list[tuple[str, Object]]:
    """The tab's entries in the prompt log, each with its key. Without them its restored replies would be lost."""
    entries = []
    for exchange in tab.exchanges:
        if exchange.prompt:
            entries.append((PROMPTS_KEY, exchange.prompt))
        if exchange.generation:
            entries.append((GENERATIONS_KEY, exchange.generation))
    return entries


def _add_tab(destination: PendingEdits, tab: _Tab, chat: MigratingChat) -> None:
    def append(key: str, items: object, item: Object) -> None:
        if not isinstance(items, list):
            raise destination.database.not_understood(f"The value of {key}")
        items.append(item)

    append(_KEY, destination.document(_KEY, {}).setdefault(tab.list_field, []), chat.rewrite(tab.stored))
    for key, entry in _log_entries(tab):
        append(key, destination.document(key, []), entry)


def carried_tab(database: StateDb, tab_id: str) -> CarriedTab:
    for tab in _read_tabs(database):
        if tab.id == tab_id:
            return CarriedTab(tab.list_field, tab.stored, _log_entries(tab))
    raise database.not_understood(f"The chat {tab_id}", "has gone while it was read")


class ArrivingTabs:
    """Puts carried tabs into one workspace.

    Replies are matched to equal questions by their order, so each tab needs entries of its own in the prompt log,
    even if another tab has equal ones.
    """

    def __init__(self, destination: PendingEdits) -> None:
        self._destination = destination
        self._entries_by_tab = {tab.id: _log_entries(tab) for tab in _read_tabs(destination.database)}

    def put(self, tab: CarriedTab) -> None:
        """Add a tab, in place of any with its id."""
        destination = self._destination
        tabs = destination.document(_KEY, {}).setdefault(tab.list_field, [])
        logs = {key: destination.document(key, []) for key, _ in tab.log_entries}
        if not all(isinstance(items, list) for items in (tabs, *logs.values())):
            raise destination.database.not_understood(f"The value of {_KEY} or of the prompt log")
        tab_id = _stored_id(tab.stored)
        ids = list(map(_stored_id, tabs))
        if tab_id in ids:
            tabs[ids.index(tab_id)] = tab.stored
        else:
            tabs.append(tab.stored)
        self._entries_by_tab[tab_id] = tab.log_entries
        for key, entry in tab.log_entries:
            needed = sum(entries.count((key, entry)) for entries in self._entries_by_tab.values())
            if logs[key].count(entry) < needed:
                logs[key].append(entry)


def _remove_tab(source: PendingEdits, tab: _Tab) -> None:
    document = source.document(_KEY)
    document[tab.list_field].remove(tab.stored)
    if document.get("selectedTabId") == tab.id:
        remaining = as_list(document[tab.list_field])
        document["selectedTabId"] = _stored_id(remaining[0]) if remaining else ""
    for key, entry in _log_entries(tab):
        if entry in source.document(key):
            source.document(key).remove(entry)


LAYOUT = ListLayout(is_global=False, read=_read, write=_write, read_messages=_read_messages)
