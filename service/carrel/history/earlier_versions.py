"""Reading a file's earlier versions without restoring them, for `read_file`, downloads and comparisons.

`find_version` looks a version up in history, and `read_content` finds its bytes. `open_version` and `open_file` do
both.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from carrel import audit, documents
from carrel.change.content_reader import ContentReader
from carrel.db.schema import changes
from carrel.errors import CarrelError, quoted
from carrel.files.states import State, examine_at
from carrel.files.versions import unquoted_version
from carrel.history.log import lineage_of, path_in_history
from carrel.history.whereabouts import whereabouts
from carrel.jail import Jail, OpenFile, WithinFileError
from carrel.workspaces.access import Workspace


def find_version(
    workspace: Workspace, jail: Jail, path: str, version: str, *, anywhere: bool = False
) -> State:
    """The state of a version that the file has had under any of its names or, with `anywhere`, that any file has."""
    log = workspace.log()
    row = log.last(lineage_of(log, jail, path).rows(), log.has_version(version))
    if row is None and anywhere:
        row = log.last(log.has_version(version))
    if row is not None:
        return next(state for state in (row.after, row.before) if state and state.version == version)
    with examine_at(jail, path) as found:
        if found and found.version == version:
            return found.state
    raise CarrelError(
        "not_found",
        f"{quoted(path)} has no such version: it never had, or that change was pruned, "
        "or lost when a backup was restored.",
        "file_history lists a file's versions.",
        for_programs=True,
    )


@contextmanager
def read_content(workspace: Workspace, jail: Jail, state: State, *paths: str) -> Iterator[Iterable[bytes]]:
    """Yield a state's bytes, in pieces: from kept content, or from a file that still has them.

    Large content is kept in full only when it is replaced. So it is also looked for at `paths`, and wherever the
    last file that had it is now.
    """
    audit.note_reads(paths[:1])
    reader = ContentReader(workspace.store, workspace.id)
    log = workspace.log()
    is_kept_in_full, spare_pack = reader.look_up(state.digest or "")
    if is_kept_in_full:
        yield reader.read(state.digest or "")
        return
    if row := log.last(changes.c.digest == state.digest):
        paths += (whereabouts(log, row).path,)
    for path in paths:
        with examine_at(jail, path) as found:
            if found and found.size == state.size and found.state.digest == state.digest:
                yield found.pieces()
                return
    if spare_pack:  # last, since a power cut may have spoilt it
        yield reader.read(state.digest or "")
        return
    raise CarrelError(
        "not_found",
        "That version is not kept: it was pruned, or another program replaced it.",
        "file_history lists a file's other versions.",
        for_programs=True,
    )


@contextmanager
def open_version(
    workspace: Workspace, path: str, version: str
) -> Iterator[tuple[str, State, Iterable[bytes]]]:
    """Yield a file's earlier version: the path as history spells it, its state, and its content."""
    with workspace.open() as jail:
        path = path_in_history(workspace, jail, path, follow=True)
        state = find_version(workspace, jail, path, unquoted_version(version))
        require_file(path, state)
        with read_content(workspace, jail, state, path) as content:
            yield path, state, content


@contextmanager
def open_file(workspace: Workspace, path: str, version: str | None) -> Iterator[tuple[str, OpenFile]]:
    """Yield the real path of a file or a part, and the open file.

    With a `version`, that is a nameless copy of that version. A part has the versions of the file that holds it.
    """
    if not version:
        with workspace.open() as jail, documents.open_file_or_part(jail, path) as opened:
            yield opened
        return
    with ExitStack() as stack:
        try:
            path, _, content = stack.enter_context(open_version(workspace, path, version))
        except WithinFileError as within:
            path, document = stack.enter_context(open_file(workspace, within.file_path, version))
            limits = documents.Limits.of(stack.enter_context(workspace.open()))
            yield stack.enter_context(documents.open_part(document, path, within.names, limits))
        else:
            yield path, stack.enter_context(as_file(workspace, content))


@contextmanager
def as_file(workspace: Workspace, content: Iterable[bytes]) -> Iterator[OpenFile]:
    """Yield content as a nameless temporary file, for a reader that needs a descriptor."""
    cache = workspace.store.data.cache
    cache.mkdir(exist_ok=True)
    with tempfile.TemporaryFile(dir=cache) as copy:
        copy.writelines(content)
        copy.flush()
        yield OpenFile(copy.fileno())


def require_file(path: str, state: State) -> None:
    """Refuse to read an earlier state that was not a regular file."""
    if state.kind == "directory":
        raise CarrelError("is_directory", f"{quoted(path)} was a folder then.", "Name a file in it.")
    if state.kind != "file":
        raise CarrelError(
            "binary_file",
            f"{quoted(path)} was a link, or could not be read, then.",
            "Name the file that a link pointed to.",
        )
