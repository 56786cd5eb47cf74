"""Planning an unpack: working out every row and file that will change, and writing that into the journal.

Cursor's files are only read here. `migration/plan.py` does the same for a move or copy.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from carrel.cursor.artifacts import folder_uri
from carrel.cursor.catalog import Catalog
from carrel.cursor.chat_lists import live_list_names, read_live_list_names
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import Object
from carrel.cursor.layouts import LAYOUTS, chat_tabs
from carrel.cursor.layouts.interface import ChatTransfer, MigratingChat
from carrel.cursor.migration.database_locks import MigrationDatabases
from carrel.cursor.migration.journal import ArrivingFile, RowJournal, make_outcome
from carrel.cursor.migration.rewrite import ChatRewriter
from carrel.cursor.migration.selection import workspace_to_write
from carrel.cursor.packs.arriving_rows import ArrivingRows
from carrel.cursor.packs.destinations import Destinations, source_name
from carrel.cursor.packs.matching import Match, branch_id, is_stored, match_chats, stem_of
from carrel.cursor.packs.pack_file import IMAGES, PACK, Pack, PackedChat
from carrel.cursor.problems import problem_from, unreadable
from carrel.cursor.results import Unpacked
from carrel.cursor.storage import images, records
from carrel.cursor.storage.database import ITEMS
from carrel.cursor.storage.local_history import LocalHistory
from carrel.cursor.storage.pending_edits import PendingEdits
from carrel.cursor.storage.project_locations import parse_location
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.cursor.workspace_labels import workspace_labels
from carrel.errors import CarrelError

_BRANCH_MARK = " (from another machine)"


class UnpackPlanner:
    """Fills one journal, and its summary. Call `plan` once."""

    def __init__(
        self, catalog: Catalog, databases: MigrationDatabases, journal: RowJournal, pack: Pack
    ) -> None:
        self._catalog = catalog
        self._databases = databases
        self._journal = journal
        self._summary = journal.summary
        self._pack = pack
        self._labels = workspace_labels(catalog)
        self._live_global_lists = live_list_names(
            found for found in catalog.lists if found.workspace_id is None
        )
        self._rows = ArrivingRows(catalog, pack, names_workspace=bool(self._live_global_lists))
        self._history = LocalHistory(catalog.store, catalog.report)
        self._taken_ids: set[str] = set()
        self._edits: dict[str, PendingEdits] = {}  # by the id of each destination
        self._tabs: dict[str, chat_tabs.ArrivingTabs] = {}  # likewise
        self._arriving: dict[StoredWorkspace, list[MigratingChat]] = defaultdict(list)

    def plan(self, destinations: Destinations) -> list[Unpacked]:
        """Plan each chat of the pack. One that cannot go does not stop the rest."""
        results = []
        try:
            for chat, match in zip(self._pack.chats, match_chats(self._catalog, self._pack), strict=True):
                results.append(self._result_of_planning(chat, match, destinations))
            self._plan_lists()
        except (RecursionError, UnicodeError) as error:
            raise PACK.damaged("a chat in it is nested too deeply, or is not text") from error
        self._journal.add_shared(self._rows.shared_changes())
        targets = [self._labels[workspace_id] for workspace_id in self._summary.destination_ids]
        self._summary.target_label = ", ".join(targets)
        if len(targets) == 1:
            (self._summary.destination_id,) = self._summary.destination_ids
        self._summary.unpacked = results
        return results

    def _result_of_planning(
        self, chat: PackedChat, match: Match | CarrelError, destinations: Destinations
    ) -> Unpacked:
        result: Unpacked = {
            "session_id": chat.id,
            "new_session_id": None,
            "name": chat.name,
            "source": source_name(chat.workspace),
            "workspace": None,
            "action": None,
            "ok": False,
            "error": None,
        }
        try:
            if isinstance(match, CarrelError):
                raise match
            if match.local and match.action != "updated":
                local_id = match.local.stored_id
                result["workspace"] = match.local.workspace_path
            else:
                destination = self._home_of(match.local or match.beside) or destinations.of(chat.workspace)
                local_id = self._plan_family(chat, match, destination)
                result["workspace"] = destination.path
        except CarrelError as error:
            if error.code in ("database_locked", "migration_failed"):
                raise
            result["error"] = problem_from(error)
            return result
        result["new_session_id"] = None if local_id == chat.id else local_id
        result["action"] = match.action
        result["ok"] = True
        return result

    def _home_of(self, local: Chat | None) -> StoredWorkspace | None:
        """The workspace of a chat that is here already. It is updated there, and its branch goes there."""
        if local is None or local.workspace is None:
            return None
        return workspace_to_write(
            self._catalog, [local.workspace], local.workspace_path or local.workspace.id
        )

    def _plan_family(self, chat: PackedChat, match: Match, destination: StoredWorkspace) -> str:
        """Plan a chat and its subagents, and return the chat's id here. If this raises, none of them is planned."""
        local_family = self._catalog.family(match.local) if match.local else []
        new_ids = self._new_ids(chat, local_family)
        new_id = new_ids[chat.id]
        image_folder = images.folder_as_cursor_sees_it(self._catalog.store, destination.id)
        rewriter = ChatRewriter(chat.workspace, destination, new_ids, image_folder)
        naming = _naming(chat, match, new_id)
        edits = self._edits_of(destination)
        self._require_files(chat)

        if chat.tab:
            if destination.id not in self._tabs:
                self._tabs[destination.id] = chat_tabs.ArrivingTabs(edits)
            self._tabs[destination.id].put(chat.tab.rewritten(rewriter.rewrite, new_id, naming.get("name")))
        else:
            changes = (
                self._rows.own_changes(old_id, new_ids[old_id], rewriter, naming if old_id == chat.id else {})
                for old_id in new_ids
            )
            self._journal.add(None, chain.from_iterable(changes), owner=new_id)
            self._enter_members(chat, new_ids, rewriter, naming, destination)
        self._journal.add_files(self._files(chat, destination))

        summary = self._summary
        self._taken_ids.update(new_ids.values())
        summary.families[new_id] = list(new_ids.values())
        summary.placements[new_id] = destination.id
        summary.names[new_id] = naming.get("name", chat.name)
        summary.results.append(make_outcome(new_id, None, None))
        if name := source_name(chat.workspace):
            summary.origins[name] = name
        return new_id

    def _new_ids(self, chat: PackedChat, local_family: list[Chat]) -> dict[str, str]:
        """The id here of the chat and of each subagent. An id that another chat has is never taken."""
        new_ids = {}
        if local_family:
            new_ids[chat.id] = local_family[0].stored_id
        unpaired = [member.stored_id for member in local_family[1:] if member.id not in self._taken_ids]
        packed_ids = [member.id for member in chat.members]
        for packed_id in packed_ids:
            if packed_id in new_ids:
                continue
            branches = [
                id_ for id_ in unpaired if id_ not in packed_ids and stem_of(id_) == stem_of(packed_id)
            ]
            if packed_id in unpaired:
                new_ids[packed_id] = packed_id
            elif branches:
                new_ids[packed_id] = branches[0]
                unpaired.remove(branches[0])
            else:
                new_ids[packed_id] = packed_id if self._is_free(packed_id, chat) else branch_id(packed_id)
        return new_ids

    def _is_free(self, chat_id: str, chat: PackedChat) -> bool:
        local = self._catalog.chats.get(chat_id)
        if chat_id in self._taken_ids:
            return False
        if local is None:
            return True
        is_empty_self = local.is_draft and chat_id == chat.id and not chat.tab
        return is_empty_self or not is_stored(self._catalog, local)

    def _edits_of(self, destination: StoredWorkspace) -> PendingEdits:
        if destination.id not in self._edits:
            database = self._databases.get(destination.id)
            if ITEMS not in database.tables:
                raise database.not_understood(f"The table {ITEMS}", "is missing")
            self._edits[destination.id] = PendingEdits(database)
        return self._edits[destination.id]

    def _enter_members(
        self,
        chat: PackedChat,
        new_ids: dict[str, str],
        rewriter: ChatRewriter,
        naming: Object,
        destination: StoredWorkspace,
    ) -> None:
        """Note the headers that the lists are to have, and the shared rows that the family needs."""
        for member in chat.members:
            new_id = new_ids[member.id]
            is_subagent = member.id != chat.id
            self._rows.note_shared_rows_of(member.id)
            if records.has_record(self._pack.database, member.id):
                self._summary.recorded.append(new_id)
            if member.header is None:
                continue
            header = rewriter.rewrite(member.header) | {"composerId": new_id}
            if not is_subagent:
                header |= naming
            self._arriving[destination].append(MigratingChat.from_pack(new_id, header, is_subagent))

    def _require_files(self, chat: PackedChat) -> None:
        for name in chat.images:
            self._pack.file(IMAGES + name)
        for snapshot in chat.snapshots:
            self._pack.file(snapshot.member)

    def _files(self, chat: PackedChat, destination: StoredWorkspace) -> Iterator[ArrivingFile]:
        for name in dict.fromkeys(chat.images):
            if not images.is_present(self._catalog.store, destination.id, name):
                yield ArrivingFile(destination.id, name, None, self._pack.file(IMAGES + name))
        folder = parse_location(folder_uri(destination))
        if folder is None:
            if chat.snapshots:
                detail = f"The local history of the chat {chat.id} has no place in a window without a folder."
                self._catalog.report(unreadable(detail, "The chat goes without it."))
            return
        for snapshot in dict.fromkeys(chat.snapshots):
            resource = folder.join(snapshot.path)
            if not self._history.has(resource, snapshot.saved_ms):
                content = self._pack.file(snapshot.member)
                yield ArrivingFile(destination.id, resource.uri, snapshot.saved_ms, content)

    def _plan_lists(self) -> None:
        """Have each layout edit its lists, and journal the edits."""
        global_edits = PendingEdits(self._databases.global_db)
        for destination, chats in self._arriving.items():
            transfer = ChatTransfer(
                is_move=True,
                chats=chats,
                destination=destination,
                global_edits=global_edits,
                destination_edits=self._edits[destination.id],
                source_edits={},
                live_global_lists=self._live_global_lists,
            )
            for layout in LAYOUTS:
                layout.write(transfer)
        self._summary.layouts[""] = self._live_global_lists
        self._journal.add(None, global_edits.changes())
        for workspace_id in self._summary.destination_ids:
            edits = self._edits[workspace_id]
            self._summary.layouts[workspace_id] = read_live_list_names(edits.database)
            self._journal.add(workspace_id, edits.changes())


def _naming(chat: PackedChat, match: Match, new_id: str) -> Object:
    """The `name` by which people tell a branch from the chat beside it. Empty if the packed name will do."""
    if match.action == "kept_twice":
        return {"name": chat.name.removesuffix(_BRANCH_MARK) + _BRANCH_MARK}
    if match.local and new_id != chat.id:
        return {"name": match.local.name}
    return {}
