"""The routes for references: names under which a workspace reads a folder of another."""

from typing import Annotated

from fastapi import Depends, Response
from pydantic import Field

from carrel.db.paged_lists import Page
from carrel.http import routing
from carrel.http.json import Json
from carrel.http.routing import Body, InWorkspace, Paged
from carrel.results.references import Reference
from carrel.workspaces import references
from carrel.workspaces.access import Workspace

router = routing.router("References", "/workspaces/{workspace_id}/references")


class ReferenceRequest(Body):
    workspace_id: str = Field(description="The workspace to read. You must reach it too.")
    path: str | None = Field(
        None, description="The one folder of it to lend, which becomes the reference's root."
    )


async def _as_lender(workspace: InWorkspace) -> Workspace:
    references.lender_id(workspace)  # so that an agent is refused before the arguments are looked at
    return workspace


_AsLender = Annotated[Workspace, Depends(_as_lender)]


@router.get("", response_model=Page[Reference])
def list_references(workspace: InWorkspace, paging: Paged) -> Response:
    """By name. A token with `read` gets only those that it lists."""
    return Json(paging.cut(references.list_references(workspace)))  # a path may not be UTF-8


@router.put(
    "/{name}",
    status_code=201,
    response_model=Reference,
    responses={200: {"model": Reference, "description": "Replaced"}},
)
def set_reference(workspace: _AsLender, name: str, body: ReferenceRequest) -> Response:
    """Lend your read access to another workspace, under paths that start with `name:`. It ends with your own."""
    path = "." if body.path is None else body.path
    reference, is_new = references.set_reference(workspace, name, body.workspace_id, path)
    return Json(reference, 201 if is_new else 200)


@router.delete("/{name}", status_code=204)
def remove_reference(workspace: _AsLender, name: str) -> None:
    references.remove_reference(workspace, name)
