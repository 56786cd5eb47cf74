"""The server's answers, as dictionaries with known keys. A newer server may add keys."""

from typing import Any, Literal, NotRequired, TypedDict

Kind = Literal["file", "directory", "symlink", "other"]


class Case(TypedDict):
    id: str
    title: str
    case_number: str | None
    owner_id: str
    workspace_id: str
    workspace_path: str
    created_at: str
    updated_at: str


class CaseFields(TypedDict, total=False):
    title: str
    case_number: str | None


class Member(TypedDict):
    id: str
    name: str
    added_at: str


class SessionInfo(TypedDict):
    id: str
    name: str | None
    case_id: str | None
    external_id: str | None
    type: str | None
    model: str | None
    extra: dict[str, Any]
    owner_id: str
    workspace_id: str
    workspace_path: str
    created_at: str
    updated_at: str
    files: NotRequired[list[str]]
    skipped_files: NotRequired[list[str]]


class SessionFields(TypedDict, total=False):
    name: str | None
    type: str | None
    model: str | None
    extra: dict[str, Any] | None


class Message(TypedDict):
    id: str
    role: str
    content: Any
    metadata: dict[str, Any]
    external_id: str | None
    created_at: str


class TokenInfo(TypedDict):
    id: str
    read_only: bool
    created_at: str
    expires_at: str | None


class NewToken(TokenInfo):
    token: str


class Upload(TypedDict):
    id: str
    name: str
    size: int
    expires_at: str


class Entry(TypedDict):
    path: str
    type: Kind
    size: int
    modified_at: str
    description: NotRequired[str]


class Match(TypedDict):
    path: str
    line: int
    text: str
    before: list[str]
    after: list[str]
    page: NotRequired[int]


class Skipped(TypedDict):
    path: str
    reason: str
    binary: NotRequired[bool]


class PageStart(TypedDict):
    page: int
    line: int


class ReadResult(TypedDict):
    path: str
    content: str
    start_line: int
    end_line: int
    encoding: str
    version: str
    total_lines: NotRequired[int]
    pages: NotRequired[list[PageStart]]
    total_pages: NotRequired[int]
    truncated: bool
    next_cursor: str | None


class WriteResult(TypedDict):
    path: str
    size: int
    version: str
    created: bool
    description: NotRequired[str]


class EditResult(TypedDict):
    path: str
    replacements: int
    version: str
    diff: str
    truncated: bool


class DeleteResult(TypedDict):
    path: str


class MoveResult(TypedDict):
    source: str
    destination: str


class FolderResult(TypedDict):
    path: str
    created: bool


class Change(TypedDict):
    id: int
    path: str
    action: str
    type: Kind
    version: str | None
    previous_version: str | None
    session_id: str | None
    user: str | None
    at: str
    source: NotRequired[str]
    destination: NotRequired[str]


class Checkpoint(TypedDict):
    id: str
    name: str | None
    files: int
    size: int
    user: str | None
    session_id: str | None
    created_at: str


class Difference(TypedDict):
    path: str
    change: Literal["added", "changed", "deleted"]


class Undone(TypedDict):
    changes: list[Difference]
    skipped: list[Skipped]
    detail: NotRequired[str]


class RestoreResult(Undone):
    path: str
    version: str | None
    exists: bool
    moved_to: NotRequired[str]
    truncated: bool


class RestoredCheckpoint(TypedDict):
    id: str
    changes: int
    differences: list[Difference]
    skipped: list[Skipped]
    undo_checkpoint_id: str | None
    detail: NotRequired[str]
