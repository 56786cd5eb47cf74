"""Deleting files and folders. A link is removed itself, and never followed."""

import os
import shutil
from contextlib import suppress

from typing_extensions import TypedDict

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.files.changing.journal import Change, Journal, keep_entry, state_of
from carrel.files.changing.placing import place_folder
from carrel.files.changing.writing import Precondition
from carrel.jail import NOTES, Entry, Jail, Location, walk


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
    with jail.locate(path, follow=False) as location:
        refuse_root(location, "deleted")
        if precondition:
            precondition(state_of(location))
        if location.require() == "directory" and not recursive and not is_empty(location):
            raise CarrelError(
                "directory_not_empty",
                f"{quoted(location.path)} is not empty. Nothing was deleted.",
                "Pass recursive=true to delete it with all that it holds.",
            )
        remove(journal, location)
    keep_notes_folder(jail, journal, location.path)
    return DeleteResult(path=location.path)


def remove(journal: Journal, location: Location) -> None:
    """Keep all that is at the location, and then take it away in one step."""
    changes = [Change(location.path, keep_entry(journal, location), None)]
    if location.kind == "directory":
        changes += (
            Change(entry.path, keep_entry(journal, entry), None, implied=True) for entry in walk(location)
        )
    journal.secure()
    discard(location)
    journal.changes += changes
    disk.sync(location.folder)


def discard(location: Location) -> None:
    if location.kind != "directory":
        os.unlink(location.name, dir_fd=location.folder)
        return
    hidden = disk.temporary_name()
    os.rename(location.name, hidden, src_dir_fd=location.folder, dst_dir_fd=location.folder)
    # With `dir_fd`, rmtree works on descriptors and follows no link. `carrel doctor` finds what stays.
    with suppress(RecursionError):
        shutil.rmtree(hidden, ignore_errors=True, dir_fd=location.folder)


def keep_notes_folder(jail: Jail, journal: Journal, gone: str) -> None:
    """Every workspace has `Notes/`: deleting or moving it leaves an empty one."""
    if gone == NOTES:
        with jail.locate_exactly(NOTES) as location:
            place_folder(journal, location)
        journal.changes[-1] = journal.changes[-1]._replace(implied=True)


def is_empty(folder: Entry) -> bool:
    return next(walk(folder), None) is None


def refuse_root(location: Location, verb: str) -> None:
    if location.path == ".":
        raise CarrelError(
            "invalid_path", f"The workspace's root cannot be {verb}.", "Name a file or a folder inside it."
        )
