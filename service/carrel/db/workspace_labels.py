"""The query for what each workspace is known by: its owner, and either its case or its lone session."""

from sqlalchemy import and_, select

from carrel.db.schema import BEING_IMPORTED, cases, sessions, users, workspaces

_IS_ITS_CASE = cases.c.workspace_id == workspaces.c.id
_IS_ITS_LONE_SESSION = and_(sessions.c.workspace_id == workspaces.c.id, sessions.c.case_id.is_(None))

WITH_CASE_OR_SESSION = workspaces.outerjoin(cases, _IS_ITS_CASE).outerjoin(sessions, _IS_ITS_LONE_SESSION)
"""Every workspace, joined with its case or with its lone session."""

WORKSPACE_LABELS = (
    select(
        workspaces.c.id.label("workspace_id"),
        users.c.name.label("owner"),
        cases.c.id.label("case_id"),
        cases.c.title.label("case_title"),
        cases.c.case_number,
        sessions.c.id.label("session_id"),
        sessions.c.name.label("session_name"),
        sessions.c.external_id.label("session_external_id"),
    )
    .select_from(WITH_CASE_OR_SESSION.join(users, users.c.id == workspaces.c.owner_id))
    .where(workspaces.c.deleted_at.is_distinct_from(BEING_IMPORTED))
)
"""One row for each workspace, also in the trash, but none for one that is still being imported."""
