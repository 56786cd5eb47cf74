"""Builds the OpenAPI document, in a form from which a client generator makes usable types.

FastAPI describes the routes. This module adds a path for each tool, the error responses and the tokens.
"""

import json
from typing import Annotated, Any

from fastapi import Body, FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from carrel import __version__
from carrel.http import routing
from carrel.http.idempotency_header import TAKES_KEY
from carrel.http.problems import MEDIA_TYPE, Problem
from carrel.http.request_state import LINK_PATH
from carrel.results.changes import BatchResult
from carrel.results.webhook import WorkspaceChanged, WorkspaceReload
from carrel.tools import batch
from carrel.tools.registry import offered_tools
from carrel.tools.schemas import Schema
from carrel.tools.tool import Tool

_DESCRIPTION = """\
Press **Authorize** and paste a token, which is sent as `Authorization: Bearer TOKEN`.

- The first admin's token is in the file `admin.token` in the data directory.
- Make a token of your own under [your account](/account). `carrel users token NAME` makes one for any user.
- `POST /v1/sessions/{session_id}/tokens` makes an agent's token, which reaches only that session.

Routes marked **(admin)** need an admin's token.
"""
_WITHOUT_TOKEN = ("/healthz", "/readyz", LINK_PATH)
_WEBHOOK: dict[str, Any] = {"operation_id": "receive_webhook", "summary": "A workspace has changed"}


def _receive_webhook(message: Annotated[WorkspaceChanged | WorkspaceReload, Body()]) -> None:
    """What Carrel posts to `CARREL_WEBHOOK_URL`, signed by the Standard Webhooks convention."""


def openapi_document(app: FastAPI) -> Schema:
    """The whole document. Every type goes through FastAPI in one pass, so that no schema takes another's name."""
    routes = [route for route in app.routes if isinstance(route, APIRoute)]
    tools = offered_tools(scripts=app.state.store.settings.scripts)
    openapi = get_openapi(
        title="Carrel",
        summary="A persistent, jailed directory for every agent session or case.",
        description=_DESCRIPTION,
        version=__version__,
        routes=[*routes, *map(_route_of, tools.values())],
        webhooks=[APIRoute("changes", _receive_webhook, methods=["POST"], **_WEBHOOK)],
    )
    openapi["webhooks"]["changes"]["post"]["responses"] = {
        "2XX": {"description": "Anything else is retried."}
    }
    for_admins = {route.unique_id for route in routes if routing.needs_admin(route.dependant)}
    for path, operations in openapi["paths"].items():
        for operation in operations.values():
            _declare_problems(operation["responses"])
            operation["security"] = [] if path in _WITHOUT_TOKEN else [{"token": []}]
            if operation["operationId"] in for_admins:
                operation["summary"] += " (admin)"
    openapi["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schemas = openapi["components"]["schemas"]
    del schemas["HTTPValidationError"]
    del schemas["ValidationError"]
    for schema in schemas.values():
        if schema.get("additionalProperties") is False:  # as every request's body is
            _keep_optional(schema)
    _type_batches(schemas)
    return openapi


def _route_of(tool: Tool) -> APIRoute:
    """A route that describes one tool. It is for the document alone, since one real route serves every tool.

    The answer as `text/plain` is declared only there. Here it would make each result's type `string | Result`.
    """

    def call(session_id: str, arguments: Any) -> None: ...

    call.__annotations__["arguments"] = tool.arguments
    return APIRoute(
        f"/v1/sessions/{{session_id}}/tools/{tool.name}",
        call,
        methods=["POST"],
        tags=["Tools"],
        operation_id=f"call_{tool.name}",  # the raw route has the id `delete_file`
        summary=tool.name,
        description=tool.description,
        response_model=tool.result,
        response_description="The result",
        openapi_extra=None if tool.read_only else TAKES_KEY,
        responses={"4XX": {"model": Problem}},  # which brings it into the pass
    )


def _declare_problems(responses: Schema) -> None:
    """Declare Carrel's error responses, in place of the validation error that FastAPI assumes."""
    responses.pop("422", None)
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    responses["4XX"] = {"description": "Refused", "content": content}
    responses["5XX"] = {"description": "Unavailable, or out of space", "content": content}


def _keep_optional(body: Schema) -> None:
    """Move each optional field's default into its description, or `openapi-typescript` makes the field required.

    The default also becomes the example that Swagger UI fills in. Its own, such as "string" for a cursor, would be
    refused.
    """
    for name, field in body["properties"].items():
        if name in body.get("required", ()):
            continue
        default = field.pop("default", None)
        if default not in (None, ""):
            description = field.get("description", "")
            field["description"] = f"{description} Default: {json.dumps(default)}.".lstrip()
        takes_null = {"type": "null"} in field.get("anyOf", ())
        if default is not None or takes_null:
            field["examples"] = [default]


def _type_batches(schemas: Schema) -> None:
    """Type the changes and results of `change_files` as unions, told apart by `action`. Models get a flat object."""
    changes = []
    results = []
    for action, tool in batch.ACTIONS.items():
        changes.append(_with_action(action, schemas[tool.arguments.__name__]))
        results.append(_with_action(action, schemas[tool.result.__name__]))
    schemas[batch.ChangeFiles.__name__]["properties"]["changes"]["items"] = {"oneOf": changes}
    schemas[BatchResult.__name__]["properties"]["results"]["items"] = {"oneOf": results}


def _with_action(action: str, schema: Schema) -> Schema:
    return schema | {
        "title": action,
        "properties": {"action": {"type": "string", "const": action}, **schema["properties"]},
        "required": ["action", *schema["required"]],
    }
