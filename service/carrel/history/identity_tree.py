"""Which `TrackedFile` is at which path, at the moment that a replay of history has reached.

`timeline.py` moves files about in this tree as it reads the rows. A replay starts in the middle of history, so the
tree starts empty. It learns of a file when a row first mentions it, and takes it to have been there all along.
"""

from carrel.history.file_identity import NameInFolder, Removal, TrackedFile


class IdentityTree:
    """The files that a replay has come across, in their folders."""

    def __init__(self) -> None:
        self.root = TrackedFile(None, is_folder=True)
        self.files: list[TrackedFile] = []
        """All but the root, whether or not they still exist."""

    def find(self, path: str, *, is_folder: bool) -> TrackedFile:
        """The file at a path. It is added if the tree does not know of one."""
        return self.occupant(self.place_of(path), is_folder=is_folder)

    def place_of(self, path: str, *, removed_in: int | None = None) -> NameInFolder:
        """The folder and name that a path stands for.

        The path may lead through folders that the batch `removed_in` has deleted, since the rows for a deleted
        folder's files come after the folder's own.
        """
        *folder_names, name = path.split("/")
        folder = self.root
        for folder_name in folder_names:
            place = NameInFolder(folder, folder_name)
            folder = _removed_from(place, removed_in) or self.occupant(place, is_folder=True)
        return NameInFolder(folder, name)

    def occupant(self, place: NameInFolder, *, is_folder: bool) -> TrackedFile:
        """The file at a place, where a row shows that there is one. It is added if the tree does not know of it."""
        there = place.folder.children.get(place.name)
        if there and there.is_folder == is_folder:
            return there
        if there:  # another program put something else in its place, and no scan saw that
            self.take_out(there, Removal(change_id=0, batch=0, cause="outside"))
        gone_folders = (gone for gone in place.folder.gone_from(place.name) if gone.is_folder)
        last = next(gone_folders, None)
        if is_folder and last and last.was_removed_by("outside"):  # that program has made the folder again
            file = last
            file.removal = None
        else:
            file = self.new(place, is_folder=is_folder, existed=True)
        place.folder.children[place.name] = file
        return file

    def new(self, place: NameInFolder, *, is_folder: bool, existed: bool) -> TrackedFile:
        """Add a file, which has yet to be `put` in its place. `existed` says whether it did before the replay."""
        file = TrackedFile(place, is_folder=is_folder, existed=existed)
        self.files.append(file)
        return file

    def put(self, file: TrackedFile, place: NameInFolder, change_id: int, batch: int) -> None:
        """Put a file in a place. If the tree has another there, some program must have removed that one unseen."""
        there = place.folder.children.get(place.name)
        if there and there is not file:
            self.take_out(there, Removal(change_id, batch, "outside"))
        place.folder.children[place.name] = file
        file.removal = None
        file.merged_into = None

    def take_out(self, file: TrackedFile, removal: Removal) -> None:
        """Remove a file from its folder, which remembers it among its `removed`."""
        file.leave_folder()
        file.removal = removal
        if place := file.place.value:
            removed = place.folder.removed.setdefault(place.name, [])
            if file in removed:
                removed.remove(file)
            removed.append(file)


def _removed_from(place: NameInFolder, batch: int | None) -> TrackedFile | None:
    """What this batch removed from a place that is still vacant."""
    if place.name in place.folder.children:
        return None
    last = next(iter(place.folder.gone_from(place.name)), None)
    if last and last.removal and last.removal.batch == batch:
        return last
    return None
