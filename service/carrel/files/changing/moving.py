"""Moving and copying files and folders. A link is moved or copied as a link."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from typing_extensions import TypedDict

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.changing.deleting import discard, is_empty, keep_notes_folder, refuse_root
from carrel.files.changing.journal import Change, Journal, State, examine, keep_entry, state_of, usage
from carrel.files.changing.placing import make_parents, place_content, place_folder, place_link, rename
from carrel.files.changing.writing import already_exists, give_header
from carrel.files.versions import HASHED_UP_TO
from carrel.jail import Entry, Jail, Location, walk
from carrel.jail.names import lookalike
from carrel.jail.spelling import check_depth


class MoveResult(TypedDict):
    source: str
    destination: str


def move_file(
    jail: Jail, journal: Journal, source: str, destination: str, *, overwrite: bool = False
) -> MoveResult:
    with _ends(jail, source, destination, overwrite, "moved") as (origin, target):
        moved = {
            _beneath(jail, entry, origin, target): (entry.path, _note_moved(journal, entry))
            for entry in _tree(origin)
        }
        replaced = keep_entry(journal, target) if target.kind else None
        journal.secure()
        make_parents(journal, target)
        rename(origin.folder, origin.name, target, replace=replaced is not None)
        if replaced and origin.kind == "file":
            _finish_move_between_links(origin, target)
        target.kind = origin.kind
        for path, (old_path, state) in moved.items():
            top = path == target.path
            journal.changes += [
                Change(old_path, state, None, implied=True, destination=path),
                Change(
                    path,
                    replaced if top else None,
                    _arrived(target, state) if top else state,
                    not top,
                    old_path,
                ),
            ]
        disk.sync(target.folder)
        if os.path.dirname(origin.path) != os.path.dirname(target.path):
            disk.sync(origin.folder)
    keep_notes_folder(jail, journal, origin.path)
    _give_headers(jail, journal, [path for path, (_, state) in moved.items() if state.kind == "file"])
    return MoveResult(source=origin.path, destination=target.path)


def copy_file(
    jail: Jail, journal: Journal, source: str, destination: str, *, overwrite: bool = False
) -> MoveResult:
    with _ends(jail, source, destination, overwrite, "copied") as (origin, target):
        if origin.kind == "other":
            raise origin.not_a_file(origin.kind)
        sizes = {
            _beneath(jail, entry, origin, target): entry.lstat().st_size
            for entry in _tree(origin)
            if entry.kind in ("file", "symlink")
        }
        freed, files_freed = usage([state_of(target)])
        journal.admit(sum(sizes.values()) - freed, len(sizes) - files_freed)
        if origin.kind == "directory":
            _copy_folder(jail, journal, origin, target)
        else:
            _copy_entry(journal, origin, target, implied=False)
    _give_headers(jail, journal, list(sizes))
    return MoveResult(source=origin.path, destination=target.path)


@contextmanager
def _ends(
    jail: Jail, source: str, destination: str, overwrite: bool, verb: str
) -> Iterator[tuple[Location, Location]]:
    with jail.locate(source, follow=False) as origin, jail.locate(destination, follow=False) as target:
        refuse_root(origin, verb)
        origin.require()
        asked = destination.replace("\\", "/").rpartition("/")[2]
        if (
            target.path == origin.path
            and asked != origin.name
            and lookalike(origin.folder, asked) == origin.name
        ):
            # Another spelling of the same name: the caller wants that spelling.
            target.name, target.path, target.kind = asked, origin.path.removesuffix(origin.name) + asked, None
        _check_target(origin, target, overwrite, verb)
        yield origin, target


def _check_target(origin: Location, target: Location, overwrite: bool, verb: str) -> None:
    within = os.path.normpath(f"{target.path}/{origin.name}")
    inside = f"To put it in that folder, give the whole path: {quoted(within)}."
    if target.kind and not overwrite:
        raise already_exists(
            target.path,
            inside if target.kind == "directory" else "Choose another name, or pass overwrite=true.",
        )
    if f"{target.path}/".startswith(f"{origin.path}/"):
        raise CarrelError(
            "invalid_argument",
            f"{quoted(origin.path)} cannot be {verb} onto or into itself.",
            "Choose another destination.",
        )
    if target.kind == "directory" and origin.kind != "directory":
        raise CarrelError(
            "is_directory", f"{quoted(target.path)} is a folder, and a file cannot replace it.", inside
        )
    if target.kind == "directory" and not is_empty(target):
        raise CarrelError(
            "directory_not_empty",
            f"{quoted(target.path)} has content, and folders are neither merged nor replaced.",
            f"Delete it first to replace it. {inside}",
        )
    if target.kind not in (None, "directory") and origin.kind == "directory":
        raise CarrelError(
            "not_a_directory",
            f"{quoted(target.path)} is a file, and a folder cannot replace it.",
            "Delete it first.",
        )
    target.check_new_names()


def _tree(top: Location) -> Iterator[Entry]:
    yield top
    if top.kind == "directory":
        yield from walk(top)


def _beneath(jail: Jail, entry: Entry, origin: Location, target: Location) -> str:
    """The path that an entry will have. One past the depth limit could never be reached again."""
    path = target.path + entry.path[len(origin.path) :]
    if path.count("/") > entry.path.count("/"):
        check_depth(path.count("/") + 1, jail.settings)
    return path


def _note_moved(journal: Journal, entry: Entry) -> State:
    """A large file is not copied just for being moved: history finds it at its new place."""
    with examine(entry) as found:
        if found.state.size <= HASHED_UP_TO:
            journal.keep(*found)
        return found.state


def _arrived(target: Location, state: State) -> State | None:
    """Renaming a large file changes its ctime, and so its version."""
    return state_of(target) if state.size > HASHED_UP_TO else state


def _finish_move_between_links(origin: Location, target: Location) -> None:
    """POSIX leaves both names in place when they are hard links to one file."""
    with suppress(FileNotFoundError):
        if origin.lstat().st_nlink > 1 and os.path.samestat(origin.lstat(), target.lstat()):
            os.unlink(origin.name, dir_fd=origin.folder)


def _copy_folder(jail: Jail, journal: Journal, origin: Location, target: Location) -> None:
    make_parents(journal, target)
    start, is_new = len(journal.changes), target.kind is None
    try:
        if is_new:
            place_folder(journal, target)
            journal.changes[-1] = journal.changes[-1]._replace(source=origin.path)
        for entry in walk(origin):
            with jail.locate_exactly(_beneath(jail, entry, origin, target)) as location:
                _copy_entry(journal, entry, location, implied=is_new)
    except BaseException:
        if is_new and journal.changes[start:]:  # leave no half copy
            target.kind = "directory"
            discard(target)
            del journal.changes[start:]
        raise


def _copy_entry(journal: Journal, entry: Entry, target: Location, *, implied: bool) -> None:
    before = keep_entry(journal, target) if target.kind else None
    with examine(entry) as found:
        if entry.kind == "directory":
            place_folder(journal, target)
        elif entry.kind == "symlink":
            place_link(journal, target, before, found.state, b"".join(found.chunks()))
        elif entry.kind == "file":
            place_content(journal, target, before, found.chunks(), found.state.mode)
        else:
            return
    journal.changes[-1] = journal.changes[-1]._replace(source=entry.path, implied=implied)


def _give_headers(jail: Jail, journal: Journal, paths: list[str]) -> None:
    for path in filter(notes.is_note, paths):
        # The move itself is done. A `.md` that is no text, or that the quota has no room for, stays as it is.
        with suppress(CarrelError):
            give_header(jail, journal, path)
