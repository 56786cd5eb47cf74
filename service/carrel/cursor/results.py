"""What the public functions return. Each is a plain dict, the same as `--json` and HTTP give."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

from carrel.errors import CarrelError

Mode = Literal["move", "copy"]
Item = TypeVar("Item")


class CursorProblem(TypedDict):
    """Something that failed without stopping the rest."""

    code: str
    detail: str
    hint: str


class Listing(TypedDict, Generic[Item]):
    items: list[Item]
    problems: list[CursorProblem]


class CursorWorkspace(TypedDict):
    id: str
    path: str | None
    uri: str | None
    sessions: int


class CursorSession(TypedDict):
    index: int
    id: str
    name: str
    workspace: str | None
    created_at: str | None
    updated_at: str | None


class CursorMessage(TypedDict):
    id: str
    role: str
    timestamp: str | None
    content: str
    metadata: dict[str, Any]


class Artifact(TypedDict):
    path: str
    timestamp: str
    content: str
    encoding: NotRequired[Literal["base64"]]


class Subagent(TypedDict):
    id: str
    name: str
    messages: list[CursorMessage]


class CursorChat(TypedDict):
    id: str
    name: str
    workspace: str | None
    created_at: str | None
    updated_at: str | None
    messages: list[CursorMessage]
    subagents: list[Subagent]
    artifacts: list[Artifact]
    problems: list[CursorProblem]


class CursorMatch(TypedDict):
    index: int
    session_id: str
    name: str
    workspace: str | None
    message_id: str
    role: str
    timestamp: str | None
    text: str


class CursorMatches(TypedDict):
    items: list[CursorMatch]
    truncated: bool
    problems: list[CursorProblem]


class Outcome(TypedDict):
    session_id: str
    new_session_id: str | None
    ok: bool
    error: CursorProblem | None


class MigrationReport(TypedDict):
    migration_id: str | None
    mode: Mode
    dry_run: bool
    results: list[Outcome]
    problems: list[CursorProblem]


class PastMigration(TypedDict):
    id: str
    mode: Mode
    state: str
    created_at: str
    destination: str
    sessions: int


class Imported(TypedDict):
    session_id: str
    carrel_session_id: str | None
    note: str | None
    messages: int
    artifacts: int
    ok: bool
    error: CursorProblem | None


class ImportReport(TypedDict):
    results: list[Imported]
    problems: list[CursorProblem]


def problem(error: CarrelError) -> CursorProblem:
    return {"code": error.code, "detail": error.detail, "hint": error.hint}
