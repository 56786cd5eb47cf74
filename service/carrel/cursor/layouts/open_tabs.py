"""The chats that a workspace has had open. For a chat from before Cursor 3.0 this can be the only link."""

from typing import Any

from carrel.cursor.json_values import as_id, as_list, as_object, parse
from carrel.cursor.layouts.interface import ChatList, Layout, ListedChat, Standing, Transfer
from carrel.cursor.layouts.workspace_list import KEY
from carrel.cursor.storage.database import ITEMS, StateDb
from carrel.cursor.storage.pending_edits import Edits

PANES = "workbench.panel.composerChatViewPane."
_VIEW = "workbench.panel.aichat.view."
_SELECTIONS = ("selectedComposerIds", "lastFocusedComposerIds")
_OLD_SELECTION = "selectedComposerId"


def _named(value: Any) -> list[str]:
    """The ids in a pane's value: views as keys or strings, and `composerId` fields, at any depth."""
    if isinstance(value, str):
        return [value.removeprefix(_VIEW)] if value.startswith(_VIEW) else []
    if isinstance(value, dict):
        return [as_id(value.get("composerId")), *_named([*value, *value.values()])]
    return [chat_id for inner in as_list(value) for chat_id in _named(inner)]


def _in_key(key: str) -> str:
    """A pane has an id of its own, or that of its chat."""
    return key.removeprefix(PANES).partition(".")[0]


def _read(database: StateDb) -> ChatList | None:
    state = as_object(parse(database.raw(KEY)))
    found = [chat_id for field in _SELECTIONS for chat_id in as_list(state.get(field))]
    found.append(state.get(_OLD_SELECTION))
    for key in database.keys(PANES, ITEMS):
        found += [_in_key(key), *_named(parse(database.raw(key)))]
    entries = [ListedChat(chat_id) for chat_id in dict.fromkeys(filter(None, map(as_id, found)))]
    return ChatList("open_tabs", Standing.HINT, entries) if entries else None


def _write(transfer: Transfer) -> None:
    was_open: set[str] = set()
    for source in transfer.sources.values():
        state = as_object(source.document(KEY))
        was_open.update(map(as_id, as_list(state.get(_SELECTIONS[0]))))
        for field in _SELECTIONS:
            if isinstance(state.get(field), list):
                state[field] = [chat for chat in state[field] if as_id(chat) not in transfer.leaving]
        if as_id(state.get(_OLD_SELECTION)) in transfer.leaving:
            del state[_OLD_SELECTION]
        _close_panes(source, transfer.leaving)
    # Only what was open opens again: selecting every chat would open hundreds of tabs.
    selected = as_object(transfer.target.document(KEY)).get(_SELECTIONS[0])
    if isinstance(selected, list):
        selected += [t.new_id for t in transfer.travellers if t.id in was_open and t.new_id not in selected]


def _close_panes(source: Edits, leaving: set[str]) -> None:
    for key in source.database.keys(PANES, ITEMS):
        named = set(_named(parse(source.database.raw(key)))) - {""}
        if named <= leaving and (named or _in_key(key) in leaving):
            source.put(ITEMS, "key", key, None)
        elif named & leaving:
            _drop(source.document(key), leaving)


def _drop(value: Any, leaving: set[str]) -> None:
    def goes(item: Any) -> bool:
        named = set(_named(item)) - {""}
        return bool(named) and named <= leaving

    if isinstance(value, dict):
        for field in [field for field, inner in value.items() if goes({field: inner})]:
            del value[field]
    elif isinstance(value, list):
        value[:] = [item for item in value if not goes(item)]
    for inner in value.values() if isinstance(value, dict) else as_list(value):
        _drop(inner, leaving)


LAYOUT = Layout(is_global=False, read=_read, write=_write)
