"""The server's answers, as dictionaries with known keys. A newer server may add keys."""

from typing import Any, Literal, NotRequired, TypedDict

Kind = Literal["file", "directory", "symlink", "other"]
View = Literal["auto", "text", "source", "outline"]


class Case(TypedDict):
    id: str
    title: str
    case_number: str | None
    external_id: str | None
    extra: dict[str, Any]
    owner_id: str
    workspace_id: str
    workspace_path: str
    created_at: str
    updated_at: str


class CaseFields(TypedDict, total=False):
    title: str
    case_number: str | None
    extra: dict[str, Any] | None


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
    forked_from: str | None
    owner_id: str
    workspace_id: str
    workspace_path: str
    created_at: str
    updated_at: str
    files: NotRequired[list[str]]
    skipped_files: NotRequired[list[str]]
    skipped: NotRequired[list["Skipped"]]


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


class _Rights(TypedDict):
    read_only: bool
    read: list[str] | None
    write: list[str] | None
    messages: bool
    expires_at: str | None


class TokenInfo(_Rights):
    id: str
    name: str | None
    created_at: str


class NewToken(TokenInfo):
    token: str


class _Named(TypedDict):
    id: str
    name: str


class Identity(_Named, _Rights):
    is_admin: bool
    token_id: str
    token_name: str | None
    session_id: str | None
    workspace_id: str | None


class User(_Named):
    is_admin: bool
    has_password: bool
    created_at: str


class UserToken(_Named):
    token: str


class RevokedUser(_Named):
    revoked: int


class RemovedUser(_Named):
    passed_to: str | None
    erased: NotRequired[bool]
    detail: NotRequired[str]


class TrashItem(TypedDict):
    id: str
    type: Literal["case", "session"]
    name: str | None
    owner: str
    workspace_id: str
    deleted_at: str


class Limits(TypedDict):
    bytes: int
    files: int
    history_bytes: int
    history_days: float
    upload_bytes: int


class Usage(TypedDict):
    id: str
    bytes: int
    files: int
    history_bytes: int | None
    limits: Limits


class Link(TypedDict):
    url: str
    path: str
    method: Literal["GET", "PUT"]
    expires_at: str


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
    lines: NotRequired[int]


class Match(TypedDict):
    path: str
    line: int
    text: str
    before: list[str]
    after: list[str]
    page: NotRequired[int]
    page_unit: NotRequired[str]
    label: NotRequired[str]
    part: NotRequired[str]
    view: NotRequired[str]


class FileCount(TypedDict):
    path: str
    count: int


class Skipped(TypedDict):
    path: str
    reason: str
    binary: NotRequired[bool]
    cause: NotRequired[str]


class SkipCount(TypedDict):
    cause: str
    reason: str
    count: int


class Passage(TypedDict):
    path: str
    start_line: int
    end_line: int
    start_column: NotRequired[int]
    page: NotRequired[int]
    part: NotRequired[str]
    view: NotRequired[Literal["text"]]
    guessed_encoding: NotRequired[str]
    copies: NotRequired[int]
    also_in: NotRequired[list[str]]
    text: str


class PassagesResult(TypedDict):
    passages: list[Passage]
    skipped: list[Skipped]
    skipped_counts: NotRequired[list[SkipCount]]
    pending: int
    semantic: NotRequired[Literal["used", "working", "unavailable"]]
    hint: NotRequired[str]


class PageStart(TypedDict):
    page: int
    line: int
    label: NotRequired[str]


class OutlineEntry(TypedDict):
    title: str
    level: int
    line: int
    page: NotRequired[int]


class ReadResult(TypedDict):
    path: str
    content: str
    start_line: int
    end_line: int
    encoding: str
    encoding_guessed: NotRequired[bool]
    line_end: NotRequired[str]
    version: str
    total_lines: NotRequired[int]
    pages: NotRequired[list[PageStart]]
    total_pages: NotRequired[int]
    page_unit: NotRequired[str]
    unread_pages: NotRequired[list[int]]
    unread: NotRequired[str]
    outline: NotRequired[list[OutlineEntry]]
    truncated: bool
    next_cursor: str | None


class _Remarks(TypedDict):
    description: NotRequired[str]
    header_added: NotRequired[bool]
    encoding: NotRequired[str]
    encoding_guessed: NotRequired[bool]


class WriteResult(_Remarks):
    path: str
    size: int
    version: str
    created: bool


class EditResult(_Remarks):
    path: str
    replacements: int
    lines: list[int]
    version: str
    short_diff: str
    diff: str
    truncated: bool


class DeleteResult(TypedDict):
    path: str


class MoveResult(TypedDict):
    source: str
    destination: str
    header_added: NotRequired[bool]


class FolderResult(TypedDict):
    path: str
    created: bool


class BatchResult(TypedDict):
    results: list[dict[str, Any]]
    change_id: int | None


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
    paths: NotRequired[list[str]]
    total_paths: NotRequired[int]


class Event(TypedDict):
    """A `change`, or `reload`: some changes can no longer be told, so read the workspace again."""

    type: Literal["change", "reload"]
    id: int
    change: NotRequired[Change]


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
