"""What the public functions return. Each is a plain dict, the same as `--json` and HTTP give."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

from carrel.errors import CarrelError

REPORT_IT = "Run `carrel cursor check` and send its output, which holds no chat text, with a bug report."
_NAMED_CHATS = 3
_COUNTED = {"unsupported_layout": "that Carrel does not understand", "unknown_rows": "with such rows"}

Mode = Literal["move", "copy"]
Item = TypeVar("Item")


class CursorProblem(TypedDict):
    """Something that failed without stopping the rest."""

    code: str
    detail: str
    hint: str
    session_id: NotRequired[str]  # the chat that is not understood, or has unknown rows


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


class Image(TypedDict):
    name: str
    content: str  # base64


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
    images: list[Image]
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


class Named(TypedDict):
    id: str
    name: str


class PastMigration(TypedDict):
    id: str
    mode: Mode
    state: str
    created_at: str
    destination: str
    sessions: int
    sources: list[Named]
    target: Named
    chats: list[Named]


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


class ChatNotUnderstood(CarrelError):
    """Cursor keeps some of this chat in a way that is new. It is never imported, moved or copied."""

    def __init__(self, chat_id: str, why: str) -> None:
        hint = f"An export has what could be read. A newer Carrel may read it all. {REPORT_IT}"
        detail = f"Carrel does not understand the chat {chat_id}: {why}."
        super().__init__("unsupported_layout", detail, hint, for_programs=True)
        self.chat_id = chat_id


def problem(error: CarrelError) -> CursorProblem:
    found: CursorProblem = {"code": error.code, "detail": error.detail, "hint": error.hint}
    if isinstance(error, ChatNotUnderstood):
        found["session_id"] = error.chat_id
    return found


def unknown_rows(chat_id: str, kinds: str) -> CursorProblem:
    return {
        "code": "unknown_rows",
        "detail": f"The chat {chat_id} has rows under keys that Carrel does not know ({kinds}).",
        "hint": f"What they hold is in no search, export or import. {REPORT_IT}",
        "session_id": chat_id,
    }


def is_not_understood(found: CursorProblem) -> bool:
    return found["code"] == "unsupported_layout" and "session_id" in found


def abridged(problems: list[CursorProblem]) -> list[CursorProblem]:
    """For a person to read. One change in Cursor can make every chat a problem."""
    for code, which in _COUNTED.items():
        chats = dict.fromkeys(p["session_id"] for p in problems if p["code"] == code and "session_id" in p)
        if counted := set(list(chats)[_NAMED_CHATS:]):
            problems = [p for p in problems if p["code"] != code or p.get("session_id") not in counted]
            detail = f"More chats {which}: {len(counted)}."
            problems.append({"code": code, "detail": detail, "hint": "`carrel cursor check` lists them."})
    return problems
