"""Writing to the move log where chats have been, before a migration or an undo takes them elsewhere.

`artifacts.py` needs that to find a moved chat's artifacts. An entry says only that a chat was in a folder until
now. That is true whether or not the chat then leaves, so it is written first, and a kill needs no repair.
"""

from pathlib import Path

from carrel.clock import now_ms
from carrel.cursor.artifacts import ArtifactFinder, active_times, folder_uri
from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.migration.journal import MigrationSummary
from carrel.cursor.problems import ignore_problem
from carrel.cursor.storage import move_log
from carrel.cursor.storage.move_log import Stay
from carrel.cursor.storage.workspaces import StoredWorkspace


def record_departures(catalog: Catalog, summary: MigrationSummary, data_dir: Path | None) -> None:
    """Log the stays of the chats that a migration is about to move or copy. A copy inherits its original's."""
    if summary.mode == "unpack":  # its chats bring their snapshots along
        return
    log = move_log.load(catalog.store)
    finder = ArtifactFinder(catalog, data_dir)
    for chat_id, new_id in summary.new_ids.items():
        chat = catalog.chats.get(chat_id)
        is_logged_copy = summary.mode == "copy" and new_id in log  # by a run that was interrupted
        if chat is None or is_logged_copy:
            continue
        sources = [workspace for workspace in chat.workspaces if workspace.id != summary.destination_id]
        if sources:
            log[new_id] = _stays_until_now(catalog, finder, chat, sources[0])
        elif not chat.workspaces:
            log[new_id] = _stays_until_now(catalog, finder, chat, None)
    move_log.save(catalog.store, log)


def record_returns(catalog: Catalog, summary: MigrationSummary, data_dir: Path | None) -> None:
    """Log the stays of the chats that an undo is about to move back. They may have been continued meanwhile."""
    if summary.mode != "move":
        return
    log = move_log.load(catalog.store)
    finder = ArtifactFinder(catalog, data_dir)
    for chat_id in summary.families:
        chat = catalog.chats.get(chat_id)
        if chat is None:
            continue
        for workspace in chat.workspaces:
            if workspace.id == summary.destination_id:
                log[chat.stored_id] = _stays_until_now(catalog, finder, chat, workspace)
    move_log.save(catalog.store, log)


def tidy_after_undo(catalog: Catalog, summary: MigrationSummary, data_dir: Path | None) -> None:
    """Drop from the log the copies that are gone, and the chats that are as if they had never been moved."""
    if summary.mode == "unpack":
        return
    log = move_log.load(catalog.store)
    finder = ArtifactFinder(catalog, data_dir)
    for chat_id in summary.arriving_ids & log.keys():
        stays = log.pop(chat_id)
        chat = catalog.chats.get(chat_id)
        if chat is None:
            continue
        folder = folder_uri(chat.workspace)
        for position, stay in enumerate(stays):
            if summary.mode == "move" and stay.untraced == summary.id:  # the chat is back in that folder
                stays[position] = stay._replace(folder=folder, untraced="")
        if any(stay.folder != folder for stay in stays) or finder.stays_from_journals(chat):
            log[chat_id] = stays
    move_log.save(catalog.store, log)


def _stays_until_now(
    catalog: Catalog, finder: ArtifactFinder, chat: Chat, workspace: StoredWorkspace | None
) -> list[Stay]:
    """The chat's stays, with the one in `workspace` that now ends."""
    earlier = finder.former_stays(chat, catalog.report)
    now = now_ms()
    # A broken row is moved as it is, so here it is no problem.
    times = {
        member: active_times(member, catalog.content.messages(member, ignore_problem))
        for member in catalog.family(chat)
    }
    last_active = max((member_times[-1] for member_times in times.values() if member_times), default=0)
    if earlier and last_active <= earlier[-1].last_active:  # it was not used here
        return [*earlier[:-1], earlier[-1]._replace(left=now)]
    ending = Stay(folder_uri(workspace), last_active, left=now, snapshots=0)
    count = finder.count_in_last_stay([*earlier, ending], times[chat])
    return [*earlier, ending._replace(snapshots=count)]
