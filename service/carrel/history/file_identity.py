"""Files by identity, and not by path. These are the types that `timeline.py` builds and that an undo works on.

History's rows name paths, but an undo must follow the file. After these three changes, undoing the first has to
delete `b.txt`, and leave the new `a.txt` alone:

    1. write a.txt    2. move a.txt to b.txt    3. write a.txt

So changes 1 and 2 are `FileChange`s of one `TrackedFile`, and change 3 makes another. Throughout the undo code,
"file" covers links and folders too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from carrel.files.states import State
from carrel.history.value_tracks import Revision, Track

ChangeVerb = Literal["made", "removed", "moved", "edited"]
RemovalCause = Literal["deleted", "replaced", "outside", "undo"]
"""What removed a file: a delete, a move onto it, another program, or an undo."""


class NameInFolder(NamedTuple):
    """A file's *place*: its name in a folder, wherever that folder is. Moving the folder does not change it."""

    folder: "TrackedFile"
    name: str

    @property
    def path(self) -> str:
        return join_path(self.folder.successor.path, self.name)


class Removal(NamedTuple):
    """The change that removed a file."""

    change_id: int
    batch: int
    cause: RemovalCause


class TrackedFile:
    """One file, link or folder, through all its renames. Once it is gone, it keeps its last place.

    Its place, its existence and its content are each a `Track`, which holds every value that they have had.
    """

    def __init__(self, place: NameInFolder | None, *, is_folder: bool, existed: bool = True) -> None:
        self.is_folder = is_folder
        self.place = Track(place)
        """None for the root."""
        self.exists = Track(existed)
        self.content = Track[tuple[str | None, int | None] | None](None)
        """Its digest and mode."""
        self.state: State | None = None
        """What the last row about it found or left."""
        self.removal: Removal | None = None
        """None while it exists."""
        self.children: dict[str, TrackedFile] = {}
        self.removed: dict[str, list[TrackedFile]] = {}
        """For each name in a folder, the files that have been removed from there, the last one last."""
        self.merged_into: TrackedFile | None = None
        """The folder that took its files over, or the file that was moved onto it."""
        self.is_stand_in = False
        """An undo made this folder only on the way to a file."""
        self.last_changed_outside = False
        self.unexplained_undos: list[FileChange] = []
        """Edits by undos that do not name what they reversed, as those of release 0.2.0."""

    @property
    def path(self) -> str:
        """Its path now or, if it is gone, the path that it would return to."""
        place = self.place.value
        return place.path if place else ""

    @property
    def successor(self) -> "TrackedFile":
        """The file that it has been merged into, through any number of merges, or else itself."""
        return self.merged_into.successor if self.merged_into else self

    @property
    def is_deleted(self) -> bool:
        """Whether it was removed. Not so if a move replaced it, which is how many programs save a file."""
        return self.removal is not None and self.removal.cause != "replaced"

    @property
    def is_unmade(self) -> bool:
        """Whether it is gone because its making was taken back, and not because of a delete that stands."""
        deletes = self.standing_deletes()
        if self.was_removed_by("undo"):  # which is an original itself if the making was not replayed
            deletes = [delete for delete in deletes if delete is not self.exists.last]
        return self.removal is not None and not deletes

    def standing_deletes(self) -> list[Revision[bool]]:
        """Its deletes that have not been taken back."""
        return [revision for revision in self.exists.standing if not revision.value]

    def was_removed_by(self, cause: RemovalCause) -> bool:
        return self.removal is not None and self.removal.cause == cause

    def path_after(self, change_id: int) -> str | None:
        """The path that it had just after a change, or None if it did not exist then."""
        place = self.place.value_after(change_id)
        if place is None:
            return ""
        folder = place.folder.path_after(change_id)
        if folder is None or not self.exists.value_after(change_id):
            return None
        return join_path(folder, place.name)

    def gone_from(self, name: str) -> list["TrackedFile"]:
        """The files that were removed from this folder under that name, and are still gone. The last comes first."""
        removed = reversed(self.removed.get(name, []))
        return [file for file in removed if file.removal and file.place.value == (self, name)]

    def leave_folder(self) -> None:
        """Take it out of its folder's `children`."""
        place = self.place.value
        if place and place.folder.children.get(place.name) is self:
            del place.folder.children[place.name]

    def below(self, prefix: str = "") -> Iterator[tuple[str, "TrackedFile"]]:
        """All that is known to be in this folder now, at any depth, with the paths."""
        for name, child in self.children.items():
            path = join_path(prefix, name)
            yield path, child
            yield from child.below(path)


@dataclass(eq=False, slots=True)
class FileChange:
    """What one row of history did to one file. A move onto another file is two of these."""

    id: int
    batch: int
    session_id: str | None
    verb: ChangeVerb
    file: TrackedFile
    paths: tuple[str, ...]
    """Its path then, and any other at which what it concerns had been."""
    before: State | None = None
    after: State | None = None
    implied: bool = False
    place: NameInFolder | None = None
    """Where it left the file, or removed it from."""
    source: NameInFolder | None = None
    """Only for a move."""
    revisions: list[Revision[Any]] = field(default_factory=list)
    """What it did to the file's tracks."""

    @property
    def main_revision(self) -> Revision[Any]:
        """The one that its verb is about. A change with no revisions has none."""
        return self.revisions[0]

    @property
    def stands(self) -> bool:
        """Whether it is still in force, and has not been taken back."""
        return not self.revisions or self.main_revision.stands


def join_path(folder: str, name: str) -> str:
    """A name's path in a folder. The root's path is empty here."""
    return f"{folder}/{name}" if folder else name
