"""Judging whether a file that an earlier run wrote is still in the right workspace, for `corrections.py`.

The ledger stores a `Placing` with each file: whom and which session it was meant for. That is compared with the
note's destination now. The workspace itself is no guide, since it may have passed to an heir.
"""

from carrel.legacy.notes.destinations import Destination, Destinations
from carrel.legacy.notes.ledger import LedgerEntry, Placing, placing_digest
from carrel.legacy.notes.working_copy import KeyedNote, WorkingCopy
from carrel.legacy.source.values import canonical_id, id_spellings, is_uuid


class PlacementCheck:
    """Compares the ledger's entries with the destinations of this run."""

    def __init__(self, destinations: Destinations) -> None:
        self._destinations = destinations

    def placing_to_keep(self, keyed: KeyedNote, entry: LedgerEntry) -> Placing | None:
        """The placing under which a copy may stay in its workspace, or None if that is the wrong one."""
        destination = self._destinations.destination_of(keyed)
        wanted = self._destinations.placing_of(destination)
        if entry.placing:
            stored: Placing | None = Placing.parse(entry.placing)
        else:
            stored = self._infer_placing(keyed, entry, destination)
        if stored is None or self._is_in_superseded_session(destination, entry):
            return None
        is_same_owner = stored.owner == wanted.owner
        is_same_session = stored.session == wanted.session
        if (is_same_owner and is_same_session) or self._is_in_workspace_of(destination, entry):
            return wanted
        if stored.mapping != wanted.mapping:
            return None
        # A note stays where it is if its session has gone from the source, or if --owner is left out.
        has_lost_session = keyed.session is None and not is_same_session
        if not is_same_session and not has_lost_session:
            return None
        is_owner_asked = self._destinations.default_owner and keyed.reads_as(entry) and not has_lost_session
        if not is_same_owner and (destination.person or is_owner_asked):
            return None
        return stored

    def was_remapped(self, keyed: KeyedNote, entry: LedgerEntry, working: WorkingCopy) -> bool:
        """Whether the copy was made with another column, or none, for the session or the user."""
        if entry.placing:
            return Placing.parse(entry.placing).mapping != placing_digest(self._destinations.mapping)
        prefixes_with_a_column_missed = (
            working.key_prefix(session="", user=""),
            working.key_prefix(session=keyed.note.session, user=""),
            working.key_prefix(session="", user=keyed.note.user),
        )
        return entry.key.startswith(prefixes_with_a_column_missed)

    def _infer_placing(
        self, keyed: KeyedNote, entry: LedgerEntry, destination: Destination
    ) -> Placing | None:
        """Work a placing out from the workspace as it is now, for an entry of a release that stored none."""
        destinations = self._destinations
        workspace = destinations.workspace_row(entry.workspace_id)
        is_row_unmoved = keyed.has_session_and_user_of(entry.key)
        if workspace is None:
            return destinations.placing_of(destination) if is_row_unmoved else None
        if is_row_unmoved and destination.person and destinations.matcher.was_removed(destination.person):
            return destinations.placing_of(destination)
        if workspace.session_id is None:
            is_its_session = is_row_unmoved
        elif workspace.deleted_at:
            ids = (workspace.session_id, canonical_id(workspace.external_id or ""))
            is_its_session = destination.session.id in ids
        else:
            is_its_session = False
        with_present_owner = destination._replace(owner=workspace.owner)
        if is_its_session or self._is_in_workspace_of(with_present_owner, entry):
            return destinations.placing_of(with_present_owner)
        return Placing.of(workspace.owner, workspace.external_id or "", destinations.mapping)

    def _is_in_superseded_session(self, destination: Destination, entry: LedgerEntry) -> bool:
        """Whether the application has since opened the real session, with its UUID written in another way."""
        workspace = self._destinations.workspace_row(entry.workspace_id)
        if workspace is None or workspace.deleted_at or workspace.owner != destination.owner:
            return False
        session_id = destination.session.id
        if not is_uuid(session_id) or workspace.external_id not in id_spellings(session_id):
            return False
        found = self._destinations.find_workspace(destination)
        return found is not None and found.id != entry.workspace_id

    def _is_in_workspace_of(self, destination: Destination, entry: LedgerEntry) -> bool:
        found = self._destinations.find_workspace(destination)
        return found is not None and found.id == entry.workspace_id
