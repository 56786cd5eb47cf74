"""Noting where chats have been, before a migration or an undo takes them elsewhere.

A note says only that a chat was in a folder until now. That is true whether or not the chat then leaves, so
it is written first, and a kill or a failure needs no repair.
"""

from pathlib import Path

from carrel.clock import now_ms
from carrel.cursor.artifacts import Artifacts, active_times, folder_of
from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.migration.journal import Summary
from carrel.cursor.storage import move_log
from carrel.cursor.storage.move_log import Stay
from carrel.cursor.storage.store import StoredWorkspace


def note_departures(catalog: Catalog, summary: Summary, data_dir: Path | None) -> None:
    """For the chats that a migration is about to move or copy. A copy inherits its original's past."""
    noted, artifacts = move_log.load(catalog.store), Artifacts(catalog, data_dir)
    for chat_id, (arriving_id, *_) in summary.families.items():
        chat = catalog.chats.get(chat_id)
        is_noted_copy = summary.mode == "copy" and arriving_id in noted  # by a run that was interrupted
        if chat is None or is_noted_copy:
            continue
        source = next((home for home in chat.homes if home.id != summary.destination_id), None)
        if source or not chat.homes:
            noted[arriving_id] = _timeline(catalog, artifacts, chat, source)
    move_log.save(catalog.store, noted)


def note_returns(catalog: Catalog, summary: Summary, data_dir: Path | None) -> None:
    """For the chats that an undo is about to move back. They may have been continued where they are."""
    if summary.mode != "move":
        return
    noted, artifacts = move_log.load(catalog.store), Artifacts(catalog, data_dir)
    for chat_id in summary.families:
        if chat := catalog.chats.get(chat_id):
            for home in chat.homes:
                if home.id == summary.destination_id:
                    noted[chat.stored_id] = _timeline(catalog, artifacts, chat, home)
    move_log.save(catalog.store, noted)


def settle_after_undo(catalog: Catalog, summary: Summary, data_dir: Path | None) -> None:
    """Drop the notes of copies that are gone, and of chats that are as if they had never been moved."""
    noted, artifacts = move_log.load(catalog.store), Artifacts(catalog, data_dir)
    for chat_id in summary.arriving & noted.keys():
        timeline = noted.pop(chat_id)
        if (chat := catalog.chats.get(chat_id)) is None:
            continue
        here = folder_of(chat.workspace)
        for position, stay in enumerate(timeline):
            if summary.mode == "move" and stay.untraced == summary.id:  # the chat is back in that folder
                timeline[position] = stay._replace(folder=here, untraced="")
        if any(stay.folder != here for stay in timeline) or artifacts.journalled_stays(chat):
            noted[chat_id] = timeline
    move_log.save(catalog.store, noted)


def _timeline(catalog: Catalog, artifacts: Artifacts, chat: Chat, home: StoredWorkspace | None) -> list[Stay]:
    """The chat's stays, with the one in `home` that now ends."""
    earlier, now = artifacts.former_stays(chat, catalog.report), now_ms()
    own, *of_subagents = (_times(catalog, member) for member in catalog.family(chat))
    last_active = max((times[-1] for times in (own, *of_subagents) if times), default=0)
    if earlier and last_active <= earlier[-1].last_active:  # it was not used here
        return [*earlier[:-1], earlier[-1]._replace(left=now)]
    ending = Stay(folder_of(home), last_active, now, snapshots=0)
    count = artifacts.count_in_last([*earlier, ending], own)
    return [*earlier, ending._replace(snapshots=count)]


def _times(catalog: Catalog, chat: Chat) -> list[int]:
    """A broken row travels as it is, so here it is no problem."""
    return active_times(chat, catalog.messages(chat, lambda error: None))
