"""What a plan is made of: a node for each file and folder that it has looked at or will make."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from carrel import disk
from carrel.files.append_state import Ending
from carrel.files.states import State
from carrel.jail import Kind

Pieces = Callable[[], Iterable[bytes]]


@dataclass(frozen=True, slots=True)
class Content:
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
    def of(cls, data: bytes) -> "Content":
        return cls(lambda: [data], data)


class Addition(NamedTuple):
    """What is added in place to the end of a file on disk."""

    before: State
    data: bytes
    ending: Ending
    """The file's, with the addition."""


class Slot(NamedTuple):
    folder: "Node"
    name: str


@dataclass(eq=False, slots=True)
class Node:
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
    content: Content | None = None
    """None if the wanted content is in history, or on disk already."""
    addition: Addition | None = None
    may_replace: bool = False
    """For one that is new or moved: it takes the place of whatever has its name by then."""
    order: int = 0
    """When it got its content."""

    is_implied: bool = False
    copied_from: str | None = None
    revives: int | None = None
    reverses: list[int] = field(default_factory=list)

    children: dict[str, "Node"] = field(default_factory=dict)
    """Those that are known."""
    absent: set[str] = field(default_factory=set)
    """Names that it does not hold, whatever is on disk."""
    is_listed: bool = False

    @property
    def data(self) -> bytes | None:
        return self.content.data if self.content else None
