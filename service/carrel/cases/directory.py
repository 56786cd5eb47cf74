"""Finding cases and lone sessions by their labels: title, number and owner. Nothing here opens one."""

from typing import NamedTuple

from sqlalchemy import or_

from carrel.accounts.users import User
from carrel.cases.sessions import title_of
from carrel.clock import rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import first_row
from carrel.db.schema import cases, sessions, users, workspaces
from carrel.db.stored_values import check_label
from carrel.db.workspace_labels import WORKSPACE_LABELS
from carrel.store import Store
from carrel.workspaces.access import open_to
from carrel.workspaces.case_folder import folded


class Label(NamedTuple):
    """What a workspace is known by, and how much it holds. It has either a case or a lone session."""

    workspace_id: str
    case_id: str | None
    case_title: str | None
    case_number: str | None
    session_id: str | None
    session_name: str | None
    session_external_id: str | None
    owner: str
    hold: bool
    bytes_used: int
    files_used: int
    created_at: int
    deleted_at: int | None

    @property
    def made(self) -> str:
        return rfc3339(self.created_at)

    @property
    def title(self) -> str:
        return self.case_title or title_of(
            {"name": self.session_name, "external_id": self.session_external_id}
        )


_LABELS = WORKSPACE_LABELS.add_columns(
    *workspaces.c["hold", "bytes_used", "files_used", "created_at", "deleted_at"]
).order_by(cases.c.id.is_(None), workspaces.c.created_at.desc(), workspaces.c.id.desc())


def find_labels(
    store: Store,
    paging: Paging,
    search: str,
    *,
    reader: User | None,
    owner: str = "",
    only_held: bool = False,
    other_than: str = "",
) -> Page[Label]:
    """Those that have each word of `search` in their title, number or owner's name. Cases come first.

    `reader` keeps what is open to that user. None is for admins, and searches everybody's, also in the trash.
    A title is its owner's business, so an admin who asks for nothing in particular gets only those on hold.
    """
    check_label("q", search)
    check_label("name", owner)
    query = _LABELS.where(workspaces.c.id != other_than)
    if reader:
        query = query.where(open_to(reader.id))
    if owner:
        query = query.where(users.c.name == owner)
    words = [word for word in search.split() if folded(word)]
    if only_held or not (reader or owner or words):
        query = query.where(workspaces.c.hold)
    for word in words:
        names = (users.c.name, sessions.c.name, sessions.c.external_id)
        in_names = [name.icontains(word, autoescape=True) for name in names]
        query = query.where(or_(cases.c.search_text.contains(folded(word), autoescape=True), *in_names))
    with store.db.read() as connection:
        return paging.fetch_rows(connection, query, Label, lambda label: label)


def label_of(store: Store, workspace_id: str, *, reader: User | None) -> Label | None:
    """One workspace's label, or None if there is none for `reader`, who is as for `find_labels`."""
    check_label("workspace_id", workspace_id)
    query = _LABELS.where(workspaces.c.id == workspace_id)
    if reader:
        query = query.where(open_to(reader.id))
    with store.db.read() as connection:
        return first_row(Label, connection.execute(query))
