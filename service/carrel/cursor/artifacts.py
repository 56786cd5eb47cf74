"""A chat's artifacts: the snapshots in Cursor's local history, from each folder while the chat was in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import as_ms
from carrel.cursor.lookup import find_workspaces
from carrel.cursor.migration.journal import Summary, journals_of
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import move_log
from carrel.cursor.storage.local_history import Entry, LocalHistory, Snapshot, read_snapshots
from carrel.cursor.storage.move_log import Stay, Stays
from carrel.cursor.storage.project_locations import from_stored
from carrel.cursor.storage.records import Report, broken
from carrel.cursor.storage.store import StoredWorkspace
from carrel.errors import CarrelError


class _Period(NamedTuple):
    stay: Stay
    start: int
    end: int


class Artifacts:
    def __init__(self, catalog: Catalog, data_dir: Path | None) -> None:
        self._catalog = catalog
        self._data_dir = data_dir
        self._history = LocalHistory(catalog.store, catalog.report)

    def snapshots(self, chat: Chat, messages: list[CursorMessage], report: Report) -> Iterator[Snapshot]:
        """Oldest first. Those that cannot be found are reported."""
        times = active_times(chat, messages)
        if not times:
            return
        head = self._head(chat)
        present = Stay(folder_of(chat.workspace), times[-1], times[-1], snapshots=0)
        entries: set[Entry] = set()
        for period in _periods([*self.former_stays(head, report), present], times):
            found = self._entries(period)
            entries.update(found)
            if period.stay.untraced:
                report(_untraced(chat, period.stay.untraced))
            if chat is head and (lost := period.stay.snapshots - len(found)) > 0:
                detail = f"Artifacts that the chat {chat.id} had are no longer in Cursor's local history"
                report(broken(f"{detail} ({lost})."))
        yield from read_snapshots(entries, report)

    def count_in_last(self, timeline: list[Stay], times: list[int]) -> int:
        """How many snapshots a chat that was active at these times has from the last of its stays."""
        periods = (period for period in _periods(timeline, times) if period.stay is timeline[-1])
        return sum(len(self._entries(period)) for period in periods)

    def former_stays(self, chat: Chat, report: Report) -> list[Stay]:
        """From the notes. For a chat that has none, as after a move by Carrel 0.2, from the journals."""
        if isinstance(self._noted, CarrelError):
            report(self._noted)
        elif chat.stored_id in self._noted:
            return self._noted[chat.stored_id]
        return self.journalled_stays(chat)

    def journalled_stays(self, chat: Chat) -> list[Stay]:
        found = []
        for summary in self._journalled.get(chat.stored_id, ()):
            folder = self._sole_origin(summary)
            untraced = "" if folder else summary.id
            found.append(Stay(folder, summary.created, summary.created, snapshots=0, untraced=untraced))
        return found

    def _entries(self, period: _Period) -> list[Entry]:
        folder = from_stored(period.stay.folder)
        return self._history.entries(folder, period.start, period.end) if folder else []

    def _head(self, chat: Chat) -> Chat:
        """The chat that a subagent travels with."""
        line = [chat]
        while (parent := self._catalog.parent_of(line[-1])) and parent not in line:
            line.append(parent)
        return line[-1]

    @cached_property
    def _noted(self) -> Stays | CarrelError:
        try:
            return move_log.load(self._catalog.store)
        except CarrelError as error:
            return error

    @cached_property
    def _journalled(self) -> dict[str, list[Summary]]:
        """By a chat's id, the migrations that brought it to where it is."""
        found = defaultdict(list)
        try:
            summaries = journals_of(self._catalog.store, self._data_dir).summaries()
        except CarrelError as error:
            self._catalog.report(error)
            return {}
        for summary in summaries:
            if summary.mode == "copy" or summary.state != "undone":
                for head, *_ in summary.families.values():
                    found[head].append(summary)
        return found

    def _sole_origin(self, summary: Summary) -> str:
        """The folder that all of a migration's chats came from, if there is one."""
        folders: set[str] = set()
        with suppress(CarrelError):
            for name in summary.named_origins:
                folders.update(map(folder_of, find_workspaces(self._catalog, name)))
            return folders.pop() if len(folders) == 1 else ""
        return ""


def folder_of(workspace: StoredWorkspace | None) -> str:
    """The URI under which a workspace's files lie, or nothing."""
    if workspace is None or workspace.place is None:
        return ""
    # A multi-root workspace is a file, and its projects usually lie beside it.
    return workspace.place.join("..").uri if workspace.multi_root else workspace.place.uri


def active_times(chat: Chat, messages: Iterable[CursorMessage]) -> list[int]:
    """Each moment at which the chat is known to have been in use, oldest first."""
    times = [chat.created, chat.updated, *(as_ms(message["timestamp"]) for message in messages)]
    return sorted(at for at in times if at)


def _untraced(chat: Chat, migration_id: str) -> CarrelError:
    detail = (
        f"The earlier artifacts of the chat {chat.id} cannot be found: "
        f"{migration_id} does not say which folder it came from."
    )
    return broken(detail, "Undo that migration and run it again, to have them back.")


def _periods(timeline: list[Stay], times: list[int]) -> Iterator[_Period]:
    """The part of the chat's life that falls into each stay."""
    previous: Stay | None = None
    for stay in timeline:
        since = [at for at in times if previous is None or at > previous.last_active]
        if not since:
            return
        if previous is None:
            start = since[0]
        elif previous.folder == stay.folder:
            start = previous.last_active
        else:
            start = min(previous.left, since[0])
        start, end = max(start, times[0]), min(stay.last_active, times[-1])
        if start <= end:
            yield _Period(stay, start, end)
        previous = stay
