"""Deleting files and folders. A link is removed itself, and never followed."""

from collections.abc import Callable, Iterator, Sequence

from typing_extensions import TypedDict

from carrel.change.journal import Journal
from carrel.change.placing import make_folder
from carrel.errors import CarrelError, quoted
from carrel.files.states import Change, examine, examine_at
from carrel.jail import NOTES, Entry, Jail, Location, walk
from carrel.operations.write import Precondition


class DeleteResult(TypedDict):
    path: str


def delete_file(
    jail: Jail,
    journal: Journal,
    path: str,
    *,
    recursive: bool = False,
    precondition: Precondition | None = None,
) -> DeleteResult:
    with jail.locate_to_change(path, follow=False) as location:
        refuse_root(location, "deleted")
        if location.kind and location.is_typed_apart():
            raise location.other_spelling("not_found")
        if precondition:
            with examine_at(jail, location.path) as found:
                precondition(found)
        if location.require() == "directory" and not recursive and not is_empty(location):
            raise CarrelError(
                "directory_not_empty",
                f"{quoted(location.path)} is not empty. Nothing was deleted.",
                "Pass recursive=true to delete it with all that it holds.",
            )
        remove(journal, location)
    keep_notes_folder(journal, location.path)
    journal.transaction.publish()
    return DeleteResult(path=location.path)


def remove(
    journal: Journal, location: Location, reversed_at: Callable[[str], Sequence[int]] = lambda path: ()
) -> None:
    """Keep all that is at the location. The next `publish` takes it away in one step."""
    journal.make_room_to_delete(sum(entry.lstat().st_size for entry in tree(location)))
    for entry in tree(location):
        with examine(entry) as found:
            before = journal.keep(found)
        implied = entry is not location
        journal.record(Change(entry.path, before, None, implied, reverses=reversed_at(entry.path)))
    journal.transaction.set_aside(location.path)


def tree(top: Location) -> Iterator[Entry]:
    yield top
    if top.kind == "directory":
        yield from walk(top)


def keep_notes_folder(journal: Journal, gone: str) -> None:
    """Every workspace has `Notes/`: deleting or moving it leaves an empty one."""
    if gone == NOTES:
        make_folder(journal, NOTES, implied=True)


def is_empty(folder: Entry) -> bool:
    return next(walk(folder), None) is None


def refuse_root(location: Location, verb: str) -> None:
    if location.path == ".":
        raise CarrelError(
            "invalid_path", f"The workspace's root cannot be {verb}.", "Name a file or a folder inside it."
        )
