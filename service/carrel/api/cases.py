"""The routes under `/v1/cases`: cases, and their members."""

from typing import Any

from fastapi import Request, Response
from pydantic import Field

from carrel.cases import cases, members
from carrel.db.paged_lists import Page
from carrel.http import routing
from carrel.http.idempotency_header import TAKES_KEY, idempotency_key_of
from carrel.http.routing import AUser, Body, CaseQueue, InCase, Paged, TheStore
from carrel.results.cases import Case, CreatedCase, Member

router = routing.router("Cases", "/cases")


class NewCase(Body):
    title: str
    case_number: str | None = None
    external_id: str | None = Field(None, description="Your own id for the case, unique among yours.")
    extra: dict[str, Any] | None = None
    copy_of: str | None = Field(
        None, description="A case's id. Its files and references replace the template."
    )


class CaseChange(Body):
    model_config = routing.example_of_change(title="A new title")

    title: str = ""
    case_number: str | None = None
    extra: dict[str, Any] | None = None


@router.post(
    "", status_code=201, responses={200: {"model": Case, "description": "It exists"}}, openapi_extra=TAKES_KEY
)
def create_case(
    request: Request, store: TheStore, user: AUser, response: Response, body: NewCase
) -> CreatedCase:
    """Create a case. It starts as a copy of the template, or of `copy_of`. A known `external_id` gives that case."""
    case, created = cases.ensure_case(
        store,
        user,
        body.title,
        body.case_number,
        body.external_id or None,
        body.extra,
        idempotency_key_of(request),
        body.copy_of,
    )
    response.status_code = 201 if created else 200
    return case


@router.get("")
def list_cases(
    store: TheStore, user: AUser, paging: Paged, q: str | None = None, external_id: str | None = None
) -> Page[Case]:
    """The cases that you own or are a member of. `q` keeps those with its words in the title or number."""
    return cases.list_cases(store, user, paging, q, external_id=external_id)


@router.get("/{case_id}")
def get_case(workspace: InCase) -> Case:
    return cases.get_case(workspace)


@router.patch("/{case_id}")
def update_case(workspace: InCase, body: CaseChange) -> Case:
    """Change the fields that are given. The folder keeps its name."""
    return cases.update_case(workspace, body.given_fields())


@router.delete("/{case_id}", status_code=204)
async def delete_case(queue: CaseQueue) -> None:
    """Move the case, with its sessions, to the trash. Only its owner may."""
    await queue.change(cases.delete_case)


@router.get("/{case_id}/members")
def list_members(workspace: InCase, paging: Paged) -> Page[Member]:
    return members.list_members(workspace, paging)


@router.put("/{case_id}/members/{name:path}")
def add_member(workspace: InCase, name: str) -> Member:
    return members.add_member(workspace, name)


@router.delete("/{case_id}/members/{name:path}", status_code=204)
def remove_member(workspace: InCase, name: str) -> None:
    """End a member's access at once, with their sessions' tokens and open streams."""
    members.remove_member(workspace, name)
