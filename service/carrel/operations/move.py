"""Moving and copying files and folders. A link is moved or copied as a link."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NotRequired

from typing_extensions import TypedDict

from carrel.change.journal import Journal
from carrel.change.placing import Piece, as_published, make_parents, publish_over, stage
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.states import Change, State, examine, examine_at, usage
from carrel.files.versions import HASHED_UP_TO
from carrel.jail import NOTES, Entry, Jail, Location
from carrel.jail.letter_case import caseless
from carrel.jail.names import lookalike
from carrel.jail.spelling import check_depth
from carrel.operations.delete import is_empty, keep_notes_folder, refuse_root, tree
from carrel.operations.write import already_exists, give_header


class MoveResult(TypedDict):
    source: str
    destination: str
    header_added: NotRequired[bool]
    """It became a note, or it holds files that did, and each that had no header got one."""


def move_file(
    jail: Jail, journal: Journal, source: str, destination: str, *, overwrite: bool = False
) -> MoveResult:
    with _ends(jail, source, destination, overwrite, "moved") as (origin, target):
        paths = [_beneath(jail, entry, origin, target) for entry in tree(origin)]
        move(jail, journal, origin, target)
    keep_notes_folder(journal, origin.path)
    journal.transaction.publish()
    return _with_headers(jail, journal, paths, MoveResult(source=origin.path, destination=target.path))


def move(
    jail: Jail, journal: Journal, origin: Location, target: Location, reverses: Sequence[int] = ()
) -> None:
    """A move replaces nothing but its target, so it keeps nothing else, and a folder's is one change."""
    with examine(origin) as found:
        state = journal.identify(found)
    replaced = _keep_target(journal, target)
    # A folder has no hard links, and a rename does nothing between two hard links to one file.
    atomic = origin.kind != "directory" and not (
        replaced and os.path.samestat(origin.lstat(), target.lstat())
    )
    make_parents(journal, target)
    source = origin.path
    if jail.ignores_case and not replaced and caseless(source) == caseless(target.path):
        source = journal.transaction.set_aside(source)  # or the volume would say that the new name is taken
    publish_over(journal, source, target.path, replaces=replaced is not None, atomic=atomic)
    journal.transaction.publish()
    arrived = as_published(jail, target.path, state)
    journal.record(Change(target.path, replaced, arrived, source=origin.path, left=state, reverses=reverses))


def copy_file(
    jail: Jail, journal: Journal, source: str, destination: str, *, overwrite: bool = False
) -> MoveResult:
    with _ends(jail, source, destination, overwrite, "copied") as (origin, target):
        if origin.kind == "other":
            raise origin.not_a_file(origin.kind)
        sizes = {
            _beneath(jail, entry, origin, target): entry.lstat().st_size
            for entry in tree(origin)
            if entry.kind in ("file", "symlink")
        }
        before = _keep_target(journal, target)
        freed, files_freed = usage([before])
        folders = sum(entry.kind == "directory" for entry in tree(origin)) + len(target.missing)
        journal.admit(
            sum(sizes.values()) - freed, len(sizes) - files_freed, folders, staged=sum(sizes.values())
        )
        made = stage(jail, journal, _copies(jail, journal, origin, target), before)
    journal.transaction.publish()
    for path, state in made.items():
        copied_from = origin.path + path[len(target.path) :]
        if state.size > HASHED_UP_TO:  # whose digest is known only now
            with examine_at(jail, path) as copy:
                journal.keep_new(None, state.digest or "", state.size, copy.pieces() if copy else ())
        if path == target.path:
            journal.record(Change(path, before, as_published(jail, path, state), source=copied_from))
        else:
            journal.record(Change(path, None, state, implied=True, source=copied_from))
    return _with_headers(jail, journal, list(sizes), MoveResult(source=origin.path, destination=target.path))


@contextmanager
def _ends(
    jail: Jail, source: str, destination: str, overwrite: bool, verb: str
) -> Iterator[tuple[Location, Location]]:
    locate_source = jail.locate_to_change if verb == "moved" else jail.locate
    with (
        locate_source(source, follow=False) as origin,
        _locate_destination(jail, destination, origin) as target,
    ):
        refuse_root(origin, verb)
        origin.require()
        asked = destination.replace("\\", "/").rpartition("/")[2]
        if target.path == origin.path and _is_respelling(jail, origin, asked, verb):
            target.name, target.path, target.kind = asked, origin.path.removesuffix(origin.name) + asked, None
        _check_target(origin, target, overwrite, verb)
        yield origin, target


def _locate_destination(jail: Jail, destination: str, origin: Location) -> Location:
    """The names that the source brings along keep their spelling. The others were typed."""
    brought = origin.path.split("/")
    keeping = jail.verbatim(lambda path: os.path.basename(path) in brought)
    return keeping.locate_to_change(destination, follow=False)


def _is_respelling(jail: Jail, origin: Location, asked: str, verb: str) -> bool:
    """Whether `asked` is another spelling of its name, which the caller then wants it to have."""
    if asked == origin.name:
        return False
    if jail.ignores_case and caseless(asked) == caseless(origin.name):
        return verb == "moved"  # the volume has no room for both
    return lookalike(origin.folder, asked) == origin.name


def _check_target(origin: Location, target: Location, overwrite: bool, verb: str) -> None:
    within = os.path.normpath(f"{target.path}/{origin.name}")
    inside = f"To put it in that folder, give the whole path: {quoted(within)}."
    # The empty `Notes/` that a move leaves behind must not keep the real one from coming back.
    is_stand_in = target.path == NOTES and origin.kind == target.kind == "directory" and is_empty(target)
    is_into_folder = target.kind == "directory" and origin.kind != "directory"
    if target.kind and target.respelled and not is_into_folder:
        raise target.other_spelling("already_exists")
    if target.kind and not overwrite and not is_stand_in:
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
    if is_into_folder:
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


def _beneath(jail: Jail, entry: Entry, origin: Location, target: Location) -> str:
    """The path that an entry will have. One past the depth limit could never be reached again."""
    path = target.path + entry.path[len(origin.path) :]
    if path.count("/") > entry.path.count("/"):
        check_depth(path.count("/") + 1, jail.settings)
    return path


def _keep_target(journal: Journal, target: Location) -> State | None:
    if target.kind is None:
        return None
    with examine(target) as found:
        return journal.keep(found)


def _copies(jail: Jail, journal: Journal, origin: Location, target: Location) -> Iterator[Piece]:
    for entry in tree(origin):
        if entry.kind == "other":
            continue
        with examine(entry) as found:
            path = _beneath(jail, entry, origin, target)
            if entry.kind == "directory":
                yield Piece(path, found.state)
            elif found.size > HASHED_UP_TO:  # it gets its digest as it is read, once
                yield Piece(path, State("file", mode=found.status.st_mode & 0o777), found.pieces())
            else:
                journal.keep_new(None, found.state.digest or "", found.size, found.pieces())
                yield Piece(path, found.state, found.pieces())


def _with_headers(jail: Jail, journal: Journal, paths: list[str], result: MoveResult) -> MoveResult:
    for path in filter(notes.is_note, paths):
        # A `.md` that is no text, or that there is no room for, stays as it is. That is found out before any step.
        with suppress(CarrelError):
            if give_header(jail, journal, path, implied=True):
                result["header_added"] = True
    return result
