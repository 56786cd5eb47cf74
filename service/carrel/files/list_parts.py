"""`list_files` for a mail or a ZIP, which is listed as a folder of its parts. `list_entries.py` cuts it into pages."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from carrel import documents
from carrel.clock import rfc3339
from carrel.documents import parts
from carrel.errors import CarrelError
from carrel.files.globs import Glob
from carrel.jail import Jail, OpenFile
from carrel.jail.locations import LISTED_AS_FOLDERS
from carrel.results.files import Kind, ListEntry, Skipped


class PartListing(NamedTuple):
    """All that lies below one path in a document, at any depth."""

    path: str
    entries: list[ListEntry]
    """In path order."""
    skipped: list[Skipped]
    file: ListEntry | None = None
    """The entry of `path` itself, if that is a document and not a folder in one."""

    def select(self, glob: Glob | None, recursive: bool, after: str) -> Iterator[ListEntry]:
        """The matching entries after the path `after`."""
        is_deep = recursive or (glob is not None and glob.on_paths)
        for entry in self.entries:
            folder, _, name = entry["path"].rpartition("/")
            is_reached = is_deep or self.path in (folder, entry["path"])
            if is_reached and entry["path"] > after and (glob is None or glob.select(folder + "/", [name])):
                yield entry


def is_listed_as_folder(path: str, asked: str) -> bool:
    """Whether the file at `path`, which the caller spelled as `asked`, is listed as its parts."""
    return path.lower().endswith(LISTED_AS_FOLDERS) or asks_for_parts(path, asked)


def asks_for_parts(path: str, asked: str) -> bool:
    """Whether a caller has named a document as a folder, with a slash at the end."""
    return asked.endswith(("/", "/.", "\\")) and documents.has_suffix(path)


def list_parts(jail: Jail, asked: str) -> PartListing:
    """List what a path leads to, which is a document or lies within one."""
    limits = documents.Limits.of(jail)
    with parts.open_outermost(jail, asked) as (path, file, names):
        if not names:
            return _list_document(file, path, limits)
        with parts.locate_part(file, path, names, limits) as (document, inner, found):
            path = f"{inner.path}/{found}"
            if found in inner.folders:
                return _list_folder(document, inner, found + "/")
            part = inner.files[found]
            if part.refusal or not is_listed_as_folder(path, asked):
                return PartListing(path, [_entry(path, "file", part.size, file)], _skipped(inner, [found]))
            with parts.as_file(document, inner, found, limits) as nested:
                return _list_document(nested, path, limits)


def _list_document(file: OpenFile, path: str, limits: documents.Limits) -> PartListing:
    """List a document's parts. One that does not open lists as the file that it is, with the reason."""
    itself = _entry(path, "file", file.stat.st_size, file)
    try:
        with parts.open_parts(file, path, limits) as inner:
            return _list_folder(file, inner, "")._replace(file=itself)
    except CarrelError as error:
        if error.code not in ("binary_file", "too_large", "not_a_directory"):
            raise
        return PartListing(path, [itself], [Skipped(path=path, reason=error.detail)])


def _list_folder(document: OpenFile, inner: parts.Parts, prefix: str) -> PartListing:
    files = [path for path in inner.files if path.startswith(prefix)]
    entries = [_entry(f"{inner.path}/{path}", "file", inner.files[path].size, document) for path in files]
    for path in inner.folders:
        if path.startswith(prefix):
            entries.append(_entry(f"{inner.path}/{path}", "directory", 0, document))
    entries.sort(key=lambda entry: entry["path"])
    return PartListing(f"{inner.path}/{prefix}".removesuffix("/"), entries, _skipped(inner, files))


def _skipped(inner: parts.Parts, paths: Sequence[str]) -> list[Skipped]:
    return [Skipped(path=path, reason=reason) for path, reason in inner.left_out(paths)]


def _entry(path: str, kind: Kind, size: int, document: OpenFile) -> ListEntry:
    modified_at = rfc3339(document.stat.st_mtime_ns // 1_000_000)
    return ListEntry(path=path, type=kind, size=size, modified_at=modified_at)
