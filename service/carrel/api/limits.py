"""The routes with which admins read and set a workspace's own limits and its hold."""

from typing import Annotated

from pydantic import Field

from carrel.db.paged_lists import Page
from carrel.db.retention_settings import KEEP_EVERYTHING
from carrel.http import routing
from carrel.http.routing import AnAdmin, Body, Paged, TheStore
from carrel.results.limits import WorkspaceLimits
from carrel.workspaces import limits

router = routing.router("Limits")

_LIMITS = "/workspaces/{workspace_id}/limits"

Amount = Annotated[int, Field(strict=True, gt=0, le=int(KEEP_EVERYTHING["history_bytes"]))]
Days = Annotated[float, Field(strict=True, gt=0, le=KEEP_EVERYTHING["history_days"])]


class LimitsChange(Body):
    model_config = routing.example_of_change(files=500_000)

    bytes: Amount | None = Field(None, description="The quota of bytes.")
    files: Amount | None = Field(None, description="The quota of files.")
    history_days: Days | None = Field(None, description="How long history is kept.")
    history_bytes: Amount | None = Field(None, description="The most content that history keeps.")
    hold: bool = Field(False, strict=True, description="Nothing of it is pruned, purged or erased.")


@router.get(_LIMITS)
def get_limits(store: TheStore, admin: AnAdmin, workspace_id: str) -> WorkspaceLimits:
    """Any workspace's own limits and its hold, also in the trash."""
    return limits.get_limits(store, admin, workspace_id)


@router.patch(_LIMITS)
def set_limits(store: TheStore, admin: AnAdmin, workspace_id: str, body: LimitsChange) -> WorkspaceLimits:
    """Change the fields that are given. A limit of null goes back to the default."""
    return limits.set_limits(store, admin, workspace_id, body.model_dump(exclude_unset=True))


@router.get("/holds")
def list_holds(store: TheStore, admin: AnAdmin, paging: Paged) -> Page[WorkspaceLimits]:
    """The limits of each workspace that is on hold, also in the trash."""
    return limits.list_holds(store, paging)
