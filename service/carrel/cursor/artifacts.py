"""Finding a chat's artifacts: the snapshots that Cursor's local history took of a project while the chat ran.

Snapshots are filed under each file's path, so they do not follow a chat that is moved. A moved chat has had
several *stays*, one in each folder. Its artifacts come from each of those folders, for the time that it was there.
The stays are in the move log (`storage/move_log.py`).
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import as_ms
from carrel.cursor.lookup import find_workspaces
from carrel.cursor.migration.journal import MigrationSummary, journals_of
from carrel.cursor.problems import ReportProblem, unreadable
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import move_log
from carrel.cursor.storage.local_history import FileSnapshot, LocalHistory, SnapshotEntry, read_snapshots
from carrel.cursor.storage.move_log import Stay, StaysByChat
from carrel.cursor.storage.project_locations import parse_location
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.errors import CarrelError


class _Period(NamedTuple):
    """The part of a chat's life that falls into one stay."""

    stay: Stay
    start_ms: int
    end_ms: int


class ArtifactFinder:
    """Finds the artifacts of any number of chats. The history, the move log and the journals are read once."""

    def __init__(self, catalog: Catalog, data_dir: Path | None) -> None:
        self._catalog = catalog
        self._data_dir = data_dir
        self._history = LocalHistory(catalog.store, catalog.report)

    def snapshots(
        self, chat: Chat, messages: list[CursorMessage], report: ReportProblem
    ) -> Iterator[FileSnapshot]:
        """The chat's artifacts, oldest first. Those that cannot be found are reported."""
        times = active_times(chat, messages)
        if not times:
            return
        top_chat = self._top_ancestor(chat)
        present_stay = Stay(folder_uri(chat.workspace), last_active=times[-1], left=times[-1], snapshots=0)
        entries: set[SnapshotEntry] = set()
        for period in _periods([*self.former_stays(top_chat, report), present_stay], times):
            in_period = self._entries_in(period)
            entries.update(in_period)
            if period.stay.untraced:
                report(_untraced_error(chat, period.stay.untraced))
            lost_count = period.stay.snapshots - len(in_period)
            if chat is top_chat and lost_count > 0:
                detail = f"Artifacts that the chat {chat.id} had are no longer in Cursor's local history"
                report(unreadable(f"{detail} ({lost_count})."))
        yield from read_snapshots(entries, report)

    def count_in_last_stay(self, stays: list[Stay], times: list[int]) -> int:
        """How many snapshots a chat that was active at these times has from the last of its stays."""
        periods = [period for period in _periods(stays, times) if period.stay is stays[-1]]
        return sum(len(self._entries_in(period)) for period in periods)

    def former_stays(self, chat: Chat, report: ReportProblem) -> list[Stay]:
        """The stays that have ended, oldest first: from the move log, or if that has none, from the journals."""
        if isinstance(self._move_log, CarrelError):
            report(self._move_log)
        elif chat.stored_id in self._move_log:
            return self._move_log[chat.stored_id]
        return self.stays_from_journals(chat)

    def stays_from_journals(self, chat: Chat) -> list[Stay]:
        """A stay for each migration that took the chat. Migrations by Carrel 0.2 are in no move log."""
        stays = []
        for summary in self._migrations_by_chat.get(chat.stored_id, ()):
            folder = self._only_source_folder(summary)
            untraced = "" if folder else summary.id
            stays.append(Stay(folder, summary.created, summary.created, snapshots=0, untraced=untraced))
        return stays

    def _entries_in(self, period: _Period) -> list[SnapshotEntry]:
        folder = parse_location(period.stay.folder)
        return self._history.entries(folder, period.start_ms, period.end_ms) if folder else []

    def _top_ancestor(self, chat: Chat) -> Chat:
        """The chat that a subagent is moved with. For any other chat, the chat itself."""
        visited = {chat}
        while (parent := self._catalog.parent_of(chat)) and parent not in visited:
            visited.add(parent)
            chat = parent
        return chat

    @cached_property
    def _move_log(self) -> StaysByChat | CarrelError:
        """The log, or the error of reading it, which is then reported for each chat."""
        try:
            return move_log.load(self._catalog.store)
        except CarrelError as error:
            return error

    @cached_property
    def _migrations_by_chat(self) -> dict[str, list[MigrationSummary]]:
        """By a chat's id, the migrations that brought it to where it is."""
        try:
            summaries = journals_of(self._catalog.store, self._data_dir).summaries()
        except CarrelError as error:
            self._catalog.report(error)
            return {}
        migrations = defaultdict(list)
        for summary in summaries:
            is_standing_move = summary.mode == "move" and summary.state != "undone"
            if is_standing_move or summary.mode == "copy":
                for new_id in summary.new_ids.values():
                    migrations[new_id].append(summary)
        return migrations

    def _only_source_folder(self, summary: MigrationSummary) -> str:
        """The URI of the folder that all of a migration's chats came from, or else an empty string."""
        folders: set[str] = set()
        for source in summary.source_labels:
            try:
                folders.update(map(folder_uri, find_workspaces(self._catalog, source)))
            except CarrelError:
                return ""
        return folders.pop() if len(folders) == 1 else ""


def folder_uri(workspace: StoredWorkspace | None) -> str:
    """The URI under which a workspace's files lie, or an empty string if it has no folder."""
    if workspace is None or workspace.location is None:
        return ""
    if workspace.multi_root:  # it is a file, and its projects usually lie beside it
        return workspace.location.join("..").uri
    return workspace.location.uri


def active_times(chat: Chat, messages: Iterable[CursorMessage]) -> list[int]:
    """Each moment at which the chat is known to have been in use, in milliseconds, oldest first."""
    times = [chat.created_ms, chat.updated_ms]
    times += [as_ms(message["timestamp"]) for message in messages]
    return sorted(time_ms for time_ms in times if time_ms)


def _untraced_error(chat: Chat, migration_id: str) -> CarrelError:
    detail = (
        f"The earlier artifacts of the chat {chat.id} cannot be found: "
        f"{migration_id} does not say which folder it came from."
    )
    return unreadable(detail, "Undo that migration and run it again, to have them back.")


def _periods(stays: list[Stay], times: list[int]) -> Iterator[_Period]:
    """Divide the life of a chat that was active at these times among its stays."""
    previous: Stay | None = None
    for stay in stays:
        later_times = [time_ms for time_ms in times if previous is None or time_ms > previous.last_active]
        if not later_times:
            return
        if previous is None:
            start = later_times[0]
        elif previous.folder == stay.folder:
            start = previous.last_active
        else:
            start = min(previous.left, later_times[0])
        start = max(start, times[0])
        end = min(stay.last_active, times[-1])
        if start <= end:
            yield _Period(stay, start, end)
        previous = stay
