"""The source of a `copy_file` that lies in a reference. `move.py` puts the nodes at the destination.

A link is not copied as a link, since it would lead somewhere else here, and its text may name what is not lent.
"""

from collections.abc import Iterator
from functools import partial

from carrel import audit, disk
from carrel.change.plan_nodes import NewContent, Node
from carrel.files.states import FOLDER, State
from carrel.jail import Entry, Jail, walk
from carrel.operations.copy_source import NO_FOLDER, CopySource
from carrel.results.files import Skipped

_NOT_COPIED = "It is a link, pipe or device. Of a reference, only files and folders are copied."


def lent_to_copy(lent: Jail, source: str) -> CopySource:
    """The file or folder that `source` leads to. Its content is read when the plan is staged."""
    with lent.locate(source) as top:
        if (kind := top.require()) == "other":
            raise top.not_a_file(kind)
        name = top.scope.prefix.removesuffix(":") if top.path == top.scope.root else top.name
        origin = Entry(NO_FOLDER, name, top.path, kind, top.scope)
        copy = CopySource(origin, {top.path: _node_of(lent, top)}, [])
        if kind == "directory":
            for entry in walk(top):
                if entry.kind in ("file", "directory"):
                    copy.nodes[f"{top.path}/{entry.path.removeprefix(top.prefix)}"] = _node_of(lent, entry)
                else:
                    copy.skipped.append(Skipped(path=entry.path, reason=_NOT_COPIED))
    return copy


def _node_of(lent: Jail, entry: Entry) -> Node:
    if entry.kind == "directory":
        return Node("directory", wanted=FOLDER, copied_from=entry.path)
    audit.note_read(entry.path)
    size = entry.lstat().st_size
    content = NewContent(partial(_pieces, lent, entry.path))
    return Node("file", wanted=State("file", size=size), content=content, copied_from=entry.path)


def _pieces(lent: Jail, path: str) -> Iterator[bytes]:
    with lent.locate_exactly(path) as location, location.open_file() as file:
        yield from disk.read_chunks(file.fd, 0, file.stat.st_size)
