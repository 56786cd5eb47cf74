"""The chat panel of older builds: whole chats in the workspace's database, mended from the prompt log."""

from dataclasses import dataclass, field

from carrel.cursor.json_values import Object, as_id, as_list, as_ms, as_object, first_text, headline, objects
from carrel.cursor.layouts import prompt_log, workspace_list
from carrel.cursor.layouts.interface import ChatList, Layout, ListedChat, Standing, Transfer, Traveller
from carrel.cursor.layouts.prompt_log import GENERATIONS, PROMPTS, Exchange
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.bubbles import message_from
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.pending_edits import Edits

KEY = "workbench.panel.aichat.view.aichat.chatdata"
_SHELVES = {"tabs": "bubbles", "threads": "messages"}
_ID_FIELDS = ("tabId", "threadId", "id")


@dataclass
class _Tab:
    id: str
    stored: Object
    messages: list[CursorMessage]
    shelf: str = ""
    fixed: str = ""
    exchanges: list[Exchange] = field(default_factory=list)


def _stored_id(tab: object) -> str:
    return as_id(first_text(as_object(tab), *_ID_FIELDS))


def _stored_tabs(database: StateDb) -> list[_Tab]:
    document = database.document(KEY)
    if document and not any(isinstance(as_object(document).get(shelf), list) for shelf in _SHELVES):
        raise database.not_understood(f"The value of {KEY}")
    tabs: dict[str, _Tab] = {}
    for shelf, inner in _SHELVES.items():
        for position, stored in enumerate(objects(as_object(document).get(shelf))):
            bubbles = enumerate(objects(stored.get(inner)))
            found = (message_from(as_id(bubble.get("id")) or str(n), bubble) for n, bubble in bubbles)
            tab = _Tab(_stored_id(stored), stored, list(filter(None, found)), shelf)
            if not tab.id or tab.id in tabs:
                tab.id, tab.fixed = f"{database.workspace_id}-{shelf}-{position}", "it has no id of its own"
            tabs[tab.id] = tab
    return list(tabs.values())


def _tabs(database: StateDb) -> list[_Tab]:
    tabs = _stored_tabs(database)
    log = prompt_log.exchanges(database)
    asked = [(tab, message) for tab in tabs for message in tab.messages if message["role"] == "user"]
    assigned = prompt_log.assign(log, [message for _, message in asked])
    for position, exchange in sorted(assigned.items()):
        _stitch(*asked[position], exchange)
    if loose := _loose(database, log, tabs):
        stored = {"chatTitle": "Prompts outside any chat"}
        fixed = "it is pieced together from the workspace's prompt log"
        conversation = prompt_log.conversation(loose)
        tabs.append(_Tab(f"prompts-{database.workspace_id}", stored, conversation, fixed=fixed))
    return [tab for tab in tabs if tab.messages]


def _stitch(tab: _Tab, question: CursorMessage, exchange: Exchange) -> None:
    tab.exchanges.append(exchange)
    after = next(n for n, message in enumerate(tab.messages) if message is question) + 1
    answered = after < len(tab.messages) and tab.messages[after]["role"] != "user"
    if exchange.reply and not answered:
        tab.messages.insert(after, exchange.reply_message(f"{question['id']}-reply"))


def _loose(database: StateDb, log: list[Exchange], tabs: list[_Tab]) -> list[Exchange]:
    """The exchanges that hold something which no chat does."""
    used = {exchange for tab in tabs for exchange in tab.exchanges}
    said = {message["content"].strip() for tab in tabs for message in tab.messages} | {""}
    # Newer builds log the prompts of their own chats too, without replies. Those would be duplicates.
    newer = database.raw(workspace_list.KEY) or any(e.generation.get("type") == "composer" for e in log)
    return [
        exchange
        for exchange in log
        if exchange not in used
        and (exchange.reply.strip() not in said or (not newer and exchange.question.strip() not in said))
    ]


def _read(database: StateDb) -> ChatList | None:
    entries = [ListedChat(tab.id, None, _header(tab), tab.fixed) for tab in _tabs(database)]
    return ChatList("chat_tabs", Standing.LIVE, entries) if entries else None


def _header(tab: _Tab) -> Object:
    times = [at for message in tab.messages if (at := as_ms(message["timestamp"]))]
    end_fields = ("lastSendTime", "lastUpdatedAt", "timestamp")
    ends = [at for name in end_fields if (at := as_ms(tab.stored.get(name)))]
    return {
        "name": first_text(tab.stored, "chatTitle", "title", "name") or headline(tab.messages[0]["content"]),
        "createdAt": as_ms(tab.stored.get("createdAt")) or min(times, default=None),
        "lastUpdatedAt": max(times + ends, default=None),
    }


def _content(database: StateDb) -> dict[str, list[CursorMessage]]:
    return {tab.id: tab.messages for tab in _tabs(database)}


def _write(transfer: Transfer) -> None:
    for source_id, source in transfer.sources.items():
        going = {t.id: t for t in transfer.travellers if t.source_id == source_id}
        for tab in _tabs(source.database) if going else ():
            if traveller := going.get(tab.id):
                _add(transfer.target, tab, traveller)
                if transfer.moving:
                    _remove(source, tab)


def _logged(tab: _Tab) -> list[tuple[str, Object]]:
    """The tab's part of the prompt log. It travels too, or the recovered replies would stay behind."""
    parts = [pair for e in tab.exchanges for pair in ((PROMPTS, e.prompt), (GENERATIONS, e.generation))]
    return [(key, part) for key, part in parts if part]


def _add(target: Edits, tab: _Tab, traveller: Traveller) -> None:
    shelf = target.document(KEY, {}).setdefault(tab.shelf, [])
    additions = [(KEY, shelf, traveller.rewrite(tab.stored))]
    additions += [(key, target.document(key, []), part) for key, part in _logged(tab)]
    for key, items, item in additions:
        if not isinstance(items, list):
            raise target.database.not_understood(f"The value of {key}")
        items.append(item)


def _remove(source: Edits, tab: _Tab) -> None:
    document = source.document(KEY)
    document[tab.shelf].remove(tab.stored)
    if document.get("selectedTabId") == tab.id:
        document["selectedTabId"] = next(map(_stored_id, as_list(document[tab.shelf])), "")
    for key, part in _logged(tab):
        if part in source.document(key):
            source.document(key).remove(part)


LAYOUT = Layout(is_global=False, read=_read, write=_write, content=_content)
