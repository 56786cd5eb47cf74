"""What a plan is made of: a node for each file and folder that it has looked at or will make."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from carrel import disk
from carrel.files.append_state import AppendState
from carrel.files.states import State
from carrel.jail import Kind

Pieces = Callable[[], Iterable[bytes]]


@dataclass(frozen=True, slots=True)
class NewContent:
    """A file's new bytes, or a link's target."""

    pieces: Pieces
    data: bytes | None = None
    """All of it, if it is in memory."""
    draft: disk.Draft | None = None
    """It is staged and synced already, in the workspace's root."""
    modified_ns: int | None = None
    """The file's time, if that is not now."""
    is_kept_elsewhere: bool = False
    """History need not hold it until it is replaced."""

    @classmethod
    def of(cls, data: bytes) -> "NewContent":
        return cls(lambda: [data], data)


class Addition(NamedTuple):
    """Bytes that are appended in place to a file on disk."""

    before: State
    data: bytes
    ending: AppendState
    """What a further append needs to know of the file, with this addition in it."""


class Slot(NamedTuple):
    """A name in a folder. It stays the same when the folder moves, which a path does not."""

    folder: "Node"
    name: str


@dataclass(eq=False, slots=True)
class Node:
    """One file, link or folder in a plan.

    `origin` and `found` say what is on disk, and `wanted` and `content` what is to become of it. Where it is going
    to be is not stored here: that is its position among its folder's `children`.
    """

    kind: Kind
    origin: str | None = None
    """Its path on disk now. None if the plan makes it."""
    home: Slot | None = None
    """The same, as a name in its folder."""
    found: State | None = None
    """What is on disk for it, once that has been read."""
    settled_mark: tuple[int, ...] | None = None
    """While the file has this fingerprint, it is certain to be as `found`."""
    is_relied_on: bool = False
    """The plan is wrong if another program changes it before it is published."""

    wanted: State | None = None
    """None if it stays as it is. A digest that is None becomes known as the content is written."""
    content: NewContent | None = None
    """None if the wanted content is in history, or on disk already."""
    addition: Addition | None = None
    may_replace: bool = False
    """For one that is new or moved: it takes the place of whatever has its name by then."""
    order: int = 0
    """Counts up within the plan, in the order in which nodes got their content."""

    # These four go into its row of history, as the fields of `files.states.Change`.
    is_implied: bool = False
    copied_from: str | None = None
    revives: int | None = None
    reverses: list[int] = field(default_factory=list)

    children: dict[str, "Node"] = field(default_factory=dict)
    """What a folder is going to hold, as far as that has been looked up."""
    absent: set[str] = field(default_factory=set)
    """Names that it does not hold, whatever is on disk."""
    is_listed: bool = False
    """The folder has been listed on disk, so `children` is complete."""

    @property
    def data(self) -> bytes | None:
        """Its new content, if all of that is in memory."""
        return self.content.data if self.content else None
