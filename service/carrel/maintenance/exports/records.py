"""The format of an export: its parts, and the records that they hold, one JSON object to a line.

These types are not the database's rows, and do not follow them. Every later release must read format 1 as it is
defined here. To change a record, raise the number in `KIND`, and convert the earlier records as they are read.

Times are milliseconds since 1970. A byte of a path that is not UTF-8 is a lone surrogate, as `os.fsdecode` gives it.
"""

import json
import os
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from carrel import disk
from carrel.container import Kind
from carrel.db.stored_values import MAX_LABEL_CHARS
from carrel.errors import quoted
from carrel.files.states import State
from carrel.jail.names import MAX_NAME_BYTES

KIND = Kind("export", 1)

SUMMARY = "export.json"
SESSIONS = "sessions.jsonl"
MESSAGES = "messages.jsonl"
CHANGES = "history/changes.jsonl"
CHECKPOINTS = "history/checkpoints.jsonl"
INVENTORY = "history/inventory.jsonl"
CONTENT = "history/content.jsonl"
CONTENT_BYTES = "history/content.bin"
SKIPPED = "skipped.jsonl"
PARTS = (SESSIONS, MESSAGES, CHANGES, CHECKPOINTS, INVENTORY, CONTENT, CONTENT_BYTES, SKIPPED)
"""In the order in which they follow the summary. The workspace's own files come last, under `FILES`."""
FILES = "files"


damaged = KIND.damaged
"""The refusal of an export that Carrel cannot have made, given a clause that says why."""


def check_path(path: Any) -> str:
    """Return a path that stays within a workspace. Any other is a `ValueError`."""
    if not isinstance(path, str):
        raise ValueError("a path is not text")
    for name in path.split("/"):
        is_reserved = name in ("", ".", "..") or name.startswith(disk.TEMPORARY_PREFIX)
        if is_reserved or "\0" in name or len(os.fsencode(name)) > _MOST_NAME_BYTES:
            raise ValueError(f"no workspace can hold the path {quoted(path)}")
    if os.fsdecode(os.fsencode(path)) != path:
        raise ValueError(f"the path {quoted(path)} is misspelt")
    return path


def _check_text(text: str) -> str:
    text.encode()  # fails on a lone surrogate
    if "\0" in text:
        raise ValueError("it holds a NUL")
    return text


def _check_nesting(value: Any) -> Any:
    level = [value]
    for _ in range(_DEEPEST_JSON):
        objects = [inner for outer in level if isinstance(outer, dict) for inner in outer.values()]
        arrays = [inner for outer in level if isinstance(outer, list) for inner in outer]
        level = objects + arrays
        if not level:
            return value
    raise ValueError("it is nested too deeply")


_DEEPEST_JSON = 200
_MOST_NAME_BYTES = 3 * MAX_NAME_BYTES  # macOS counts a name's characters, and not its bytes

Path = Annotated[str, PlainValidator(check_path)]
Text = Annotated[str, AfterValidator(_check_text)]
Label = Annotated[str, Field(max_length=MAX_LABEL_CHARS), AfterValidator(_check_text)]
Author = Annotated[str, Field(max_length=2 * MAX_LABEL_CHARS), AfterValidator(_check_text)]
Json = Annotated[Any, AfterValidator(_check_nesting)]
JsonObject = Annotated[dict[str, Any], AfterValidator(_check_nesting)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Word = Annotated[str, Field(pattern=r"^[0-9a-z_]{1,64}$")]
Count = Annotated[int, Field(ge=0, lt=1 << 52)]
Time = Annotated[int, Field(gt=-(1 << 63), lt=1 << 63)]


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    def line(self) -> bytes:
        """The record as a line of JSON. Fields that have their default are left out."""
        return json.dumps(self.model_dump(exclude_defaults=True), separators=(",", ":")).encode() + b"\n"


R = TypeVar("R", bound=Record)


def parse(kind: type[R], line: bytes, part: str) -> R:
    """A line of the export's part `part`, as a checked record."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        raise damaged(f"a line of {part} is not JSON") from None
    return checked(kind, value, part)


def checked(kind: type[R], value: Any, part: str) -> R:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        fault = quoted(": ".join([*map(str, first["loc"]), first["msg"]]))
        raise damaged(f"a record in {part} has the fault {fault}") from None


class Sizes(Record):
    """What an export holds. An importer checks this against its quota first, and then holds the export to it."""

    files: Count
    """Links count as files."""
    folders: Count
    bytes: Count
    parts: dict[str, Count]


class CaseRecord(Record):
    title: Label
    case_number: Label | None = None
    external_id: Label | None = None
    extra: JsonObject
    created_at: Time
    updated_at: Time


class Summary(Record):
    """The export's first part."""

    case: CaseRecord | None = None
    """None for a lone session."""
    last_change: Count
    inventory_change: Count
    """The last change that the inventory takes in."""
    lost_contents: Count = 0
    """How much kept content was missing or damaged, and was left out."""
    lost_checkpoints: Count = 0

    @property
    def notes(self) -> list[str]:
        if not self.lost_contents and not self.lost_checkpoints:
            return []
        lost = f"{self.lost_contents} pieces of kept content, and {self.lost_checkpoints} checkpoints"
        return [f"Some history was damaged, and was left out: {lost}."]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.inventory_change > self.last_change:
            raise ValueError("the inventory is ahead of the history")
        return self


class SessionRecord(Record):
    id: Label
    """Only to tell the export's sessions apart."""
    deleted: bool = False
    """It is only a title, in `name`, by which history still knows it."""
    name: Label | None = None
    external_id: Label | None = None
    type: Label | None = None
    model: Label | None = None
    extra: JsonObject = {}
    created_at: Time = 0
    updated_at: Time = 0


class MessageRecord(Record):
    """A session's messages come in their order."""

    session: Label
    external_id: Label | None = None
    role: Label
    content: Json
    metadata: JsonObject = {}
    created_at: Time


class StateRecord(Record):
    """What a path held. A link's content is its target, and `other` is what could not be read."""

    kind: Literal["file", "directory", "symlink", "other"]
    digest: Annotated[str, Field(pattern=r"^[0-9a-fs][0-9a-f]{31}$")] | None = None
    """One that starts with `s` is the ETag of a large file whose content nobody has seen. It matches nothing."""
    size: Count = 0
    mode: Annotated[int, Field(ge=0, le=0o7777)] | None = None
    version: Word | None = None

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(
            kind=state.kind, digest=state.digest, size=state.size, mode=state.mode, version=state.version
        )

    @property
    def state(self) -> State:
        return State(self.kind, self.digest, self.size, self.mode, self.version)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "file" and (self.mode or 0) > 0o777:
            raise ValueError("a file would run as its owner")
        return self


class PathRecord(Record):
    """One path of the inventory: what history believed to be there."""

    path: Path
    state: StateRecord


class ChangeRecord(Record):
    """One path's change. `change/change_rows.py` explains the fields. Changes are numbered within the workspace."""

    id: Count
    batch: Count
    action: Word
    at: Time
    path: Path
    before: StateRecord | None = None
    after: StateRecord | None = None
    author: Author | None = None
    session: Label | None = None
    implied: bool = False
    move: Literal["moved", "carried"] | None = None
    source: Path | None = None
    destination: Path | None = None
    old_path: Path | None = None
    revives: Count | None = None
    back_to: Count | None = None
    reverses: list[Count] = []
    script: Text | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        earlier = [self.revives or 0, self.back_to or 0, *self.reverses]
        if not 0 < self.batch <= self.id or max(earlier) >= self.id:
            raise ValueError("it names a change that is not an earlier one")
        if self.move and (self.source is None) == (self.destination is None):
            raise ValueError("a move has either a source or a destination")
        return self


class CheckpointRecord(Record):
    name: Label | None = None
    manifest: Digest
    """Kept content, which is a manifest of format 2. See `files/manifests.py`."""
    last_change: Count
    automatic: bool = False
    author: Author | None = None
    session: Label | None = None
    created_at: Time


class ContentRecord(Record):
    """Kept content: that of its `parts`, followed by `size` bytes of `CONTENT_BYTES` from `start` on."""

    digest: Digest
    parts: list[Digest] = []
    start: Count
    size: Count
    zstd: bool = False
    appends: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """How many appends lead to it."""
    spare: bool = False
    """It was kept only in case another program overwrote the file."""


class SkippedRecord(Record):
    path: Path
    reason: Label
