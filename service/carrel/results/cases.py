"""The types of the answers about cases, sessions, messages, staged uploads and the trash."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from carrel.results.files import Skipped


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


# A case as the call that creates it answers.
class CreatedCase(Case):
    skipped: NotRequired[list[Skipped]]
    """With `copy_of`: the files and references that the source has and this case has not."""


class Member(TypedDict):
    id: str
    name: str
    added_at: str


class Session(TypedDict):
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


# A session that began as a copy of another.
class Fork(Session):
    skipped: list[Skipped]
    """What the source has and the fork has not: pipes and the like, what Carrel may not read, and references."""


# A session with the paths of the uploads that it began with, and the ids of those that it did not get.
class StartedSession(Session):
    files: list[str]
    skipped_files: list[str]


# A file that is staged for a session that does not exist yet.
class Upload(TypedDict):
    id: str
    name: str
    size: int
    expires_at: str


class Message(TypedDict):
    id: str
    role: str
    content: Any
    metadata: dict[str, Any]
    external_id: str | None
    created_at: str


class TrashItem(TypedDict):
    """A case or a lone session. Where its folder lies is for the operator alone."""

    id: str
    type: Literal["case", "session"]
    name: str | None
    case_number: str | None
    owner: str
    workspace_id: str
    deleted_at: str
