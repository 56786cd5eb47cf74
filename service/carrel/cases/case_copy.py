"""Making a case's workspace as a copy of another case's: its files, its references and its own limits.

The source is locked only while its files are copied, as for a fork.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack

from sqlalchemy import Connection

from carrel import audit, documents
from carrel.db.stored_values import new_id
from carrel.results.files import Skipped
from carrel.workspaces import new_workspace
from carrel.workspaces.access import Workspace
from carrel.workspaces.fork_copy import ForkCopy
from carrel.workspaces.limits import inherit_limits
from carrel.workspaces.references import copy_references


def copy_workspace(
    source: Workspace, names: Iterable[str], add_rows: Callable[[Connection, str, list[Skipped]], None]
) -> list[Skipped]:
    """Make the copy for the caller, under the first free one of `names`. Returns what was left out.

    `add_rows` is given that too, after the new workspace's id.
    """
    store = source.store
    drafted_as = new_id("copy").replace("_", "-")
    skipped: list[Skipped] = []

    def add_all_rows(connection: Connection, workspace_id: str) -> None:
        inherit_limits(connection, source.id, workspace_id)
        skipped.extend(copy.skipped + copy_references(connection, source, workspace_id))
        add_rows(connection, workspace_id, skipped)

    with ExitStack() as stack:
        with source.locked():
            source.require_access()  # it may have gone to the trash just now
            draft = stack.enter_context(new_workspace.drafting(store, drafted_as))
            copy = stack.enter_context(ForkCopy(source, str(draft), None))
            copy.copy_present_files()
        manifest = copy.finish()
        folder = new_workspace.publish_as(
            store, source.caller.user, drafted_as, names, manifest, add_all_rows
        )
    audit.note_reads(path for path, item in manifest.items() if item.state.kind == "file")
    digests = {item.state.digest for item in manifest.values()}
    documents.share_cache(store.settings, source.root, store.root_of(folder), digests)
    return skipped
