"""The layout of a workspace's window state: which chats are selected, and which are open in a pane.

It is no list that a sidebar reads. But for a chat from before Cursor 3.0 it can be the only link to a workspace.
"""

from typing import Any

from carrel.cursor.json_values import as_id, as_list, as_object, inner_values
from carrel.cursor.layouts import workspace_list
from carrel.cursor.layouts.interface import ChatList, ChatTransfer, ListedChat, ListLayout, Standing
from carrel.cursor.storage.database import ITEMS, StateDb, item_address
from carrel.cursor.storage.pending_edits import PendingEdits

_PANE_KEY_PREFIX = "workbench.panel.composerChatViewPane."
_VIEW_PREFIX = "workbench.panel.aichat.view."
# These fields lie under the same key as the workspace's own list.
_SELECTED = "selectedComposerIds"
_ID_LISTS = (_SELECTED, "lastFocusedComposerIds")
_SELECTED_IN_OLD_BUILDS = "selectedComposerId"


def _read(database: StateDb) -> ChatList | None:
    state = as_object(database.json_or_none(workspace_list.KEY))
    mentioned = [chat_id for field in _ID_LISTS for chat_id in as_list(state.get(field))]
    mentioned.append(state.get(_SELECTED_IN_OLD_BUILDS))
    for key in database.keys(_PANE_KEY_PREFIX, ITEMS):
        mentioned.append(_pane_id(key))
        mentioned += _ids_in(database.json_or_none(key))
    chat_ids = dict.fromkeys(chat_id for chat_id in mentioned if as_id(chat_id))
    entries = [ListedChat(chat_id) for chat_id in chat_ids]
    return ChatList("open_tabs", Standing.HINT, entries) if entries else None


def _ids_in(value: Any) -> list[str]:
    """The chat ids in a pane's value, at any depth: in the names of views, and in `composerId` fields."""
    chat_ids = []
    if isinstance(value, str) and value.startswith(_VIEW_PREFIX):
        chat_ids.append(value.removeprefix(_VIEW_PREFIX))
    if isinstance(value, dict):
        chat_ids.append(as_id(value.get("composerId")))
        chat_ids += _ids_in(list(value.keys()))
    for inner in inner_values(value):
        chat_ids += _ids_in(inner)
    return [chat_id for chat_id in chat_ids if chat_id]


def _pane_id(key: str) -> str:
    """The id in a pane's key. It is the pane's own, or that of its chat."""
    pane_id, _, _ = key.removeprefix(_PANE_KEY_PREFIX).partition(".")
    return pane_id


def _write(transfer: ChatTransfer) -> None:
    leaving_ids = transfer.leaving_ids
    open_ids: set[str] = set()
    for source in transfer.source_edits.values():
        state = as_object(source.document(workspace_list.KEY))
        open_ids.update(map(as_id, as_list(state.get(_SELECTED))))
        for field in _ID_LISTS:
            if isinstance(state.get(field), list):
                state[field] = [chat_id for chat_id in state[field] if as_id(chat_id) not in leaving_ids]
        if as_id(state.get(_SELECTED_IN_OLD_BUILDS)) in leaving_ids:
            del state[_SELECTED_IN_OLD_BUILDS]
        _close_panes(source, leaving_ids)
    # Only what was open opens again: selecting every chat would open hundreds of tabs.
    selected = as_object(transfer.destination_edits.document(workspace_list.KEY)).get(_SELECTED)
    if isinstance(selected, list):
        reopening = [chat.new_id for chat in transfer.chats if chat.id in open_ids]
        selected += [chat_id for chat_id in reopening if chat_id not in selected]


def _close_panes(source: PendingEdits, leaving_ids: set[str]) -> None:
    """Delete each pane that shows only chats that leave, and take those chats out of the other panes."""
    for key in source.database.keys(_PANE_KEY_PREFIX, ITEMS):
        shown_ids = set(_ids_in(source.database.json_or_none(key))) or {_pane_id(key)}
        if shown_ids <= leaving_ids:
            source.put(item_address(key), None)
        elif shown_ids & leaving_ids:
            _remove_mentions(source.document(key), leaving_ids)


def _remove_mentions(value: Any, leaving_ids: set[str]) -> None:
    """Remove, in place and at any depth, each field and item that names only chats that leave."""

    def leaves(item: Any) -> bool:
        chat_ids = set(_ids_in(item))
        return bool(chat_ids) and chat_ids <= leaving_ids

    if isinstance(value, dict):
        for field, inner in list(value.items()):
            if leaves({field: inner}):
                del value[field]
    elif isinstance(value, list):
        value[:] = [item for item in value if not leaves(item)]
    for inner in inner_values(value):
        _remove_mentions(inner, leaving_ids)


LAYOUT = ListLayout(is_global=False, read=_read, write=_write)
