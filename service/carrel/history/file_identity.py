"""Files and folders by identity. History's rows name paths; a `Thing` is what stays the same through them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from carrel.files.states import State
from carrel.history.value_tracks import Revision, Track

Verb = Literal["made", "removed", "moved", "edited"]
Cause = Literal["deleted", "replaced", "outside", "undo"]
"""What removed a thing: a delete, a move onto it, another program, or an undo."""


class Place(NamedTuple):
    """A name in a folder, wherever that folder is."""

    folder: "Thing"
    name: str

    @property
    def path(self) -> str:
        return joined(self.folder.successor.path, self.name)


class Removal(NamedTuple):
    change_id: int
    batch: int
    cause: Cause


class Thing:
    """A file, link or folder. Once it is gone, it keeps the place that it had in its folder."""

    def __init__(self, place: Place | None, *, is_folder: bool, existed: bool = True) -> None:
        self.is_folder = is_folder
        self.place = Track(place)
        """None for the root."""
        self.exists = Track(existed)
        self.content = Track[tuple[str | None, int | None] | None](None)
        """Its digest and mode."""
        self.state: State | None = None
        """What the last row about it found or left."""
        self.removal: Removal | None = None
        self.children: dict[str, Thing] = {}
        self.removed: dict[str, list[Thing]] = {}
        """For each name in a folder, the things that have been removed from there, the last one last."""
        self.merged_into: Thing | None = None
        """The folder that took its files over, or the file that was moved onto it."""
        self.is_stand_in = False
        """An undo made this folder only on the way to a file."""
        self.last_changed_outside = False
        self.unexplained_undos: list[ThingChange] = []
        """Edits by undos that do not name what they reversed, as those of release 0.2.0."""

    @property
    def path(self) -> str:
        place = self.place.value
        return place.path if place else ""

    @property
    def successor(self) -> "Thing":
        return self.merged_into.successor if self.merged_into else self

    @property
    def is_deleted(self) -> bool:
        """Not so if a move replaced it, which is how many programs save a file."""
        return self.removal is not None and self.removal.cause != "replaced"

    @property
    def is_unmade(self) -> bool:
        """It is gone because its making was taken back, and not because of a delete that stands."""
        deletes = self.standing_deletes()
        if self.was_removed_by("undo"):  # which is an original itself if the making was not replayed
            deletes = [each for each in deletes if each is not self.exists.last]
        return self.removal is not None and not deletes

    def standing_deletes(self) -> list[Revision[bool]]:
        return [each for each in self.exists.standing if not each.value]

    def was_removed_by(self, cause: Cause) -> bool:
        return self.removal is not None and self.removal.cause == cause

    def path_after(self, change_id: int) -> str | None:
        """None if it did not exist then."""
        place = self.place.value_after(change_id)
        if place is None:
            return ""
        folder = place.folder.path_after(change_id)
        if folder is None or not self.exists.value_after(change_id):
            return None
        return joined(folder, place.name)

    def gone_from(self, name: str) -> list["Thing"]:
        """What was last under that name in this folder when it was removed, and still is removed. The last first."""
        removed = reversed(self.removed.get(name, []))
        return [each for each in removed if each.removal and each.place.value == (self, name)]

    def leave_folder(self) -> None:
        place = self.place.value
        if place and place.folder.children.get(place.name) is self:
            del place.folder.children[place.name]

    def below(self, prefix: str = "") -> Iterator[tuple[str, "Thing"]]:
        """All that is known to be in it now, by path."""
        for name, child in self.children.items():
            path = joined(prefix, name)
            yield path, child
            yield from child.below(path)


@dataclass(eq=False, slots=True)
class ThingChange:
    """What one row of history did to one thing. A move onto another file is two of these."""

    id: int
    batch: int
    session_id: str | None
    verb: Verb
    thing: Thing
    paths: tuple[str, ...]
    """Its path then, and any other at which what it concerns had been."""
    before: State | None = None
    after: State | None = None
    implied: bool = False
    place: Place | None = None
    """Where it left the thing, or removed it from."""
    source: Place | None = None
    """Only for a move."""
    revisions: list[Revision[Any]] = field(default_factory=list)
    """The first is the one that its verb is about."""

    @property
    def stands(self) -> bool:
        return not self.revisions or self.revisions[0].stands


def joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
