"""The types of what the public functions return. Each is a plain dict, the same as `--json` and HTTP give.

The class names and docstrings here go into the OpenAPI document, so the notes for developers are comments.
"""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

Mode = Literal["move", "copy"]
JournalMode = Literal["move", "copy", "unpack"]
UnpackAction = Literal["added", "updated", "unchanged", "newer_here", "kept_twice"]
ItemType = TypeVar("ItemType")


class CursorProblem(TypedDict):
    """Something that failed without stopping the rest."""

    code: str
    detail: str
    hint: str
    session_id: NotRequired[str]  # the chat that is not understood, or has unknown rows


# A list of results, with the problems that were met while making it.
class Listing(TypedDict, Generic[ItemType]):
    items: list[ItemType]
    problems: list[CursorProblem]


# A workspace, with its number of chats.
class CursorWorkspace(TypedDict):
    id: str
    path: str | None
    uri: str | None
    sessions: int


# A chat in a list, without its messages.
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


# A snapshot of a file, from Cursor's local history.
class Artifact(TypedDict):
    path: str
    timestamp: str
    content: str
    encoding: NotRequired[Literal["base64"]]


# A pasted image.
class Image(TypedDict):
    name: str
    content: str  # base64


class Subagent(TypedDict):
    id: str
    name: str
    messages: list[CursorMessage]


# A whole chat, as its JSON export.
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


# A message that a search found, with an excerpt as `text`.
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


# What a move, copy or undo did with one chat.
class Outcome(TypedDict):
    session_id: str
    new_session_id: str | None
    ok: bool
    error: CursorProblem | None


class MigrationReport(TypedDict):
    migration_id: str | None
    mode: JournalMode
    dry_run: bool
    results: list[Outcome]
    problems: list[CursorProblem]


# A chat or a workspace, by its id and the name that it had.
class Named(TypedDict):
    id: str
    name: str


# An earlier move, copy or unpack, as its journal describes it.
class PastMigration(TypedDict):
    id: str
    mode: JournalMode
    state: str
    created_at: str
    sources: list[Named]
    target: Named
    chats: list[Named]


# What an import did with one chat.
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


# Whether one chat went into a pack.
class Packed(TypedDict):
    session_id: str
    name: str
    workspace: str | None
    ok: bool
    error: CursorProblem | None


class PackReport(TypedDict):
    results: list[Packed]
    problems: list[CursorProblem]


# What an unpack did with one chat.
class Unpacked(Outcome):
    name: str
    source: str | None  # its folder on the other machine
    workspace: str | None  # its folder here
    action: UnpackAction | None


class UnpackReport(TypedDict):
    migration_id: str | None
    mode: Literal["unpack"]
    dry_run: bool
    results: list[Unpacked]
    problems: list[CursorProblem]
