"""The types of the client's arguments and results. A newer server may add keys to a result.

The server's answers are defined in `carrel.results`. This module gives them the names that the client documents.
"""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from carrel.results.accounts import Identity, NewToken, RemovedUser, RevokedUser, TokenInfo, UserToken
from carrel.results.accounts import UserInfo as User
from carrel.results.cases import Case, CreatedCase, Member, Message, Session, TrashItem, Upload
from carrel.results.changes import (
    BatchResult,
    DeleteResult,
    EditResult,
    FolderResult,
    MoveResult,
    WriteResult,
)
from carrel.results.exports import ImportedCase, ImportedSession
from carrel.results.files import Kind, OutlineEntry, PageStart, ReadResult, Skipped, View
from carrel.results.files import ListEntry as Entry
from carrel.results.files import NewLink as Link
from carrel.results.history import ChangeInfo as Change
from carrel.results.history import (
    Checkpoint,
    CompareResult,
    Difference,
    Limits,
    RestoredCheckpoint,
    RestoreResult,
    Undone,
)
from carrel.results.history import WorkspaceUsage as Usage
from carrel.results.limits import WorkspaceLimits
from carrel.results.references import Reference
from carrel.results.scripts import ScriptResult
from carrel.results.search import FileCount, Match, Passage, PassagesResult, Place, SkipCount, SkippedFile

__all__ = [
    "BatchResult",
    "Case",
    "CaseFields",
    "Change",
    "Checkpoint",
    "CompareResult",
    "CreatedCase",
    "DeleteResult",
    "Difference",
    "EditResult",
    "Entry",
    "Event",
    "FileCount",
    "FolderResult",
    "Identity",
    "ImportedCase",
    "ImportedSession",
    "Kind",
    "LimitFields",
    "Limits",
    "Link",
    "Match",
    "Member",
    "Message",
    "MoveResult",
    "NewToken",
    "OutlineEntry",
    "PageStart",
    "Passage",
    "PassagesResult",
    "Place",
    "ReadResult",
    "Reference",
    "RemovedUser",
    "RestoreResult",
    "RestoredCheckpoint",
    "RevokedUser",
    "ScriptResult",
    "SessionFields",
    "SessionInfo",
    "SkipCount",
    "Skipped",
    "SkippedFile",
    "TokenInfo",
    "TrashItem",
    "Undone",
    "Upload",
    "Usage",
    "User",
    "UserToken",
    "View",
    "WorkspaceLimits",
    "WriteResult",
]


class CaseFields(TypedDict, total=False):
    """What `update_case` may change."""

    title: str
    case_number: str | None
    extra: dict[str, Any] | None


class SessionFields(TypedDict, total=False):
    """What a session's `update` may change."""

    name: str | None
    type: str | None
    model: str | None
    extra: dict[str, Any] | None


class LimitFields(TypedDict, total=False):
    """What `set_limits` may change."""

    bytes: int | None
    files: int | None
    history_days: float | None
    history_bytes: int | None
    hold: bool


class SessionInfo(Session):
    """A session, with what the call that made it reported: of its `default_files`, or of a fork's copy."""

    files: NotRequired[list[str]]
    skipped_files: NotRequired[list[str]]
    skipped: NotRequired[list[Skipped]]


class Event(TypedDict):
    """A `change`, or `reload`: some changes can no longer be told, so read the workspace again."""

    type: Literal["change", "reload"]
    id: int
    change: NotRequired[Change]
