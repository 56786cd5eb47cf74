"""A document as a read-only folder of its *parts*: a ZIP's files, a mail's attachments, a report's pictures.

`open_file_or_part` opens a caller's path, which may lead into a document, as `a.zip/letters/b.pdf` does.
A parser process unpacks the document (`part_writer.py`), and that is cached as its text is.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property

from carrel import audit, disk
from carrel.documents import format_table
from carrel.documents.cache import open_text, unnamed_file
from carrel.documents.document_text import PAST_THE_LIMIT, DocumentText, Part
from carrel.documents.limits import MOST_LEVELS, Limits
from carrel.documents.part_names import stored_name
from carrel.documents.refusals import UnreadableError
from carrel.errors import CarrelError, quoted
from carrel.jail import Jail, OpenFile, PartFile, WithinFileError
from carrel.jail.locations import not_a_folder
from carrel.jail.names import near_names
from carrel.text import encodings
from carrel.text.lookalikes import plain_spelling


class Parts:
    """The parts of one document, which is at `path`. Those of a document within it are not among them."""

    def __init__(self, path: str, document: DocumentText) -> None:
        self.path = path
        self.document = document

    @cached_property
    def files(self) -> dict[str, Part]:
        """The parts by their paths within the document, in its own order."""
        parts = (Part(*fields) for fields in self.document.record["files"])
        return {part.path: part for part in parts}

    @cached_property
    def folders(self) -> set[str]:
        """The paths of the folders within the document."""
        folders = set()
        for path in [*self.document.record["folders"], *map(os.path.dirname, self.files)]:
            while path and path not in folders:
                folders.add(path)
                path = os.path.dirname(path)
        return folders

    def pieces(self, part: Part) -> Iterator[bytes]:
        """A part's bytes. It must be one without a `refusal`."""
        return disk.read_chunks(self.document.fd, part.start, part.start + part.size)

    def require_readable(self, part: Part) -> None:
        if part.refusal:
            raise UnreadableError(part.refusal).about(f"{self.path}/{part.path}", "unpacked")

    def left_out(self, paths: Sequence[str]) -> list[tuple[str, str]]:
        """What cannot be had of the whole document and of these parts, each as a whole path and the reason."""
        reasons = []
        if shortfall := self.document.shortfall():
            reasons.append((self.path, shortfall))
        for path in paths:
            if refusal := self.files[path].refusal:
                reasons.append((f"{self.path}/{path}", f"It is {UnreadableError(refusal).cause}."))
        return reasons

    def caveat(self, part: Part) -> str | None:
        """Say what is amiss with the mail that holds a part. If that is cut short, the part may be too."""
        if format_table.FORMATS[self.document.record["kind"]].folder != "mail":
            return None
        gaps = [gap for gap in self.document.gaps if gap.page == part.page and gap.what != PAST_THE_LIMIT]
        faults = [gap.what for gap in gaps if gap.what]
        return f"It may be incomplete: {'; '.join(faults)}." if faults else None

    def find(self, names: Sequence[str]) -> tuple[str, Sequence[str]]:
        """Follow names to a part or a folder. Returns its path, and the names that lead on into a part."""
        path = ""
        for depth, name in enumerate(names):
            path = self._child(path, name, names[depth + 1 :])
            if path in self.files:
                return path, names[depth + 1 :]
        return path, ()

    def _child(self, folder: str, name: str, rest: Sequence[str]) -> str:
        """The path of what a name means in a folder. It may be spelled as the document itself spells it."""
        path = os.path.join(folder, name)
        if path in self.files or path in self.folders:
            return path
        everything = [*self.files, *self.folders]
        beside = sorted(os.path.basename(other) for other in everything if os.path.dirname(other) == folder)
        wanted = plain_spelling(stored_name(name))
        for other in beside:
            if plain_spelling(other) == wanted:
                return os.path.join(folder, other)
        raise self._not_found(os.path.join(self.path, folder), name, rest, beside)

    def _not_found(self, folder: str, name: str, rest: Sequence[str], beside: list[str]) -> CarrelError:
        path = os.path.join(folder, name, *rest)
        near = [os.path.join(folder, other, *rest) for other in near_names(beside, name)]
        detail = f"{quoted(path)} does not exist."
        if shortfall := self.document.shortfall():
            detail = f"{quoted(path)} is not among the parts that were read. {shortfall}"
        hint = f"list_files shows what {quoted(folder)} holds."
        if not beside:
            hint = f"{quoted(folder)} holds no files. read_file reads the document itself."
        if not beside and folder.lower().endswith(".pdf"):
            hint += " copy_file to a .jpg name makes a picture of a page."
        if near:
            hint = f"Did you mean {' or '.join(map(quoted, near))}? {hint}"
        return CarrelError("not_found", detail, hint, for_programs=True, path=path, similar_paths=near)


def kind_of_file(file: OpenFile, path: str) -> str | None:
    """Tell the format of a file or a part that may hold parts. None if it is no document."""
    if isinstance(file, PartFile):
        return file.kind
    return format_table.kind_of_head(os.pread(file.fd, encodings.HEAD, 0), path, markup=True)


@contextmanager
def open_parts(file: OpenFile, path: str, limits: Limits) -> Iterator[Parts]:
    """Open the parts of the document at `path`, or raise a CarrelError."""
    kind = kind_of_file(file, path)
    if kind is None:
        raise not_a_folder(path)
    with ExitStack() as opened:
        try:
            if isinstance(file, PartFile) and file.level >= MOST_LEVELS:
                raise UnreadableError("nested")
            document = opened.enter_context(open_text(file, kind, limits, view="parts"))
        except UnreadableError as error:
            raise error.about(path, "unpacked") from None
        yield Parts(path, document)


@contextmanager
def locate_part(
    file: OpenFile, path: str, names: Sequence[str], limits: Limits
) -> Iterator[tuple[OpenFile, Parts, str]]:
    """Follow names into the document at `path`, and on through the documents within it.

    Yields the innermost of those, its parts, and the path there of the part or folder that the names lead to.
    """
    with open_parts(file, path, limits) as parts:
        found, rest = parts.find(names)
        if not rest:
            yield file, parts, found
            return
        with (
            as_file(file, parts, found, limits) as inner,
            locate_part(inner, f"{path}/{found}", rest, limits) as located,
        ):
            yield located


@contextmanager
def as_file(document: OpenFile, parts: Parts, path: str, limits: Limits) -> Iterator[PartFile]:
    """Yield the part at `path` among a document's parts, as a nameless copy."""
    if path not in parts.files:
        raise CarrelError(
            "is_directory",
            f"{quoted(f'{parts.path}/{path}')} is a folder, not a file.",
            "Name a file in it. list_files shows what it holds.",
            for_programs=True,
        )
    part = parts.files[path]
    parts.require_readable(part)
    with unnamed_file(limits.folder) as copy:
        copy.writelines(parts.pieces(part))
        copy.flush()
        os.utime(copy.fileno(), ns=(document.stat.st_atime_ns, document.stat.st_mtime_ns))
        yield PartFile(copy.fileno(), document, part.kind, parts.caveat(part))


@contextmanager
def open_part(
    file: OpenFile, path: str, names: Sequence[str], limits: Limits
) -> Iterator[tuple[str, OpenFile]]:
    """Open the part that `names` lead to within the document at `path`. Yields its whole path, and the file."""
    with (
        locate_part(file, path, names, limits) as (document, parts, found),
        as_file(document, parts, found, limits) as part,
    ):
        yield f"{parts.path}/{found}", part


@contextmanager
def open_outermost(jail: Jail, path: str) -> Iterator[tuple[str, OpenFile, Sequence[str]]]:
    """Open the file that a path leads to or into. Yields its real path, the file, and the names within it."""
    names: Sequence[str] = ()
    try:
        location = jail.locate(path)
    except WithinFileError as within:
        names = within.names
        location = jail.locate_exactly(within.file_path)
    with location, location.open_file() as file:
        audit.note_read(location.path)
        yield location.path, file, names


@contextmanager
def open_file_or_part(jail: Jail, path: str) -> Iterator[tuple[str, OpenFile]]:
    """Open a file, or a part of one, for reading. Yields its real path, and the file."""
    jail = jail.route(path)
    with open_outermost(jail, path) as (path, file, names):
        if not names:
            yield path, file
            return
        with open_part(file, path, names, Limits.of(jail)) as opened:
            yield opened
