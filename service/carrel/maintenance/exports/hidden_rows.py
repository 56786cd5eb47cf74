"""An import's rows while they are being inserted, which takes many short transactions so that no other writer waits.

Until `reveal`, the workspace's `deleted_at` is `BEING_IMPORTED`. So nobody has access to it, as if it were in the
trash, and the trash does not list it. Its `folder` is the draft's site, so the draft still counts as having no row.
"""

from contextlib import suppress

from sqlalchemy import Connection, insert, select, update

from carrel.accounts.users import User
from carrel.change.quota import Usage
from carrel.clock import now_ms
from carrel.db.schema import BEING_IMPORTED, workspaces
from carrel.errors import CarrelError
from carrel.queues import BusyError
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.erasure import erase_rows

_IS_HIDDEN = workspaces.c.deleted_at == BEING_IMPORTED


def begin(store: Store, owner: User, folder: str, usage: Usage, last_change: int) -> None:
    """Commit the hidden row of the workspace that is being drafted as `folder`."""
    row = {
        "id": new_workspace.workspace_id_for(folder),
        "owner_id": owner.id,
        "folder": new_workspace.site_of(store, folder).name,
        "created_at": now_ms(),
        "deleted_at": BEING_IMPORTED,
        "bytes_used": usage.size,
        "files_used": usage.files,
        "folders_used": usage.folders,
        "last_change": last_change,
        "delivered": last_change,  # to the webhook, the old changes are no news
    }
    with store.db.write() as connection:
        connection.execute(insert(workspaces), row)


def reveal(connection: Connection, owner: User, folder: str) -> None:
    """Make the workspace an ordinary one, in the import's last transaction."""
    is_this = workspaces.c.id == new_workspace.workspace_id_for(folder)
    hidden = update(workspaces).where(is_this, _IS_HIDDEN, workspaces.c.owner_id == owner.id)
    if not connection.execute(hidden.values(folder=folder, deleted_at=None, clean_at=0)).rowcount:
        raise CarrelError(
            "not_found", "The user was removed during the import. Nothing was imported.", "Use another user."
        )


def erase_if_hidden(store: Store, workspace_id: str) -> bool:
    """Delete the rows of an import that has not been revealed. Returns whether there were any."""
    store.db.require_commits_ended()
    query = select(workspaces.c.id).where(workspaces.c.id == workspace_id, _IS_HIDDEN)
    with store.db.read() as connection:
        if connection.scalar(query) is None:
            return False
    erase_rows(store, workspace_id)
    return True


def erase_abandoned(store: Store) -> None:
    """Delete the rows of the imports that were killed, or were under way when a restored backup was taken."""
    with store.db.read() as connection:
        sites = connection.scalars(select(workspaces.c.folder).where(_IS_HIDDEN)).all()
    for folder in map(new_workspace.folder_drafted_in, sites):
        with suppress(BusyError), store.lock(folder, 0):
            erase_if_hidden(store, new_workspace.workspace_id_for(folder))
            new_workspace.discard(store, folder)
