"""The source of a `copy_file` that lies within a document: one part, a folder of parts, or with `a.zip/` all of them.

`copy_source` makes the new nodes, and `move.py` puts them at the destination like those of any other copy.
"""

import os
from collections.abc import Sequence
from functools import partial

from carrel import audit, documents
from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent, Node
from carrel.documents import parts
from carrel.documents.cache import unnamed_file
from carrel.errors import CarrelError, quoted
from carrel.files.list_parts import asks_for_parts
from carrel.files.states import FOLDER, State
from carrel.jail import Entry, Jail, LentJail, OpenFile, WithinFileError
from carrel.operations.borrow import lent_to_copy
from carrel.operations.copy_source import NO_FOLDER, CopySource
from carrel.results.files import Skipped


def copy_source(jail: Jail, plan: Plan, source: str) -> CopySource | None:
    """Unpack or borrow what `source` names. None if it leads neither into a document nor into a reference."""
    jail = jail.route(source)
    try:
        with jail.locate(source, follow=source.endswith("/")) as location:
            if location.kind != "file" or not asks_for_parts(location.path, source):
                return lent_to_copy(jail, source) if isinstance(jail, LentJail) else None
            path = location.path
            names: Sequence[str] = ()
    except WithinFileError as within:
        path = within.file_path
        names = within.names

    limits = documents.Limits.of(jail)
    keep_open = plan.resources.enter_context  # the content is read when the plan is staged
    file = _copy_of_document(jail, plan, path, limits)
    document, inner, found = keep_open(parts.locate_part(file, path, names, limits))
    if found not in inner.files:
        return _folder_to_copy(inner, found)
    path = f"{inner.path}/{found}"
    if not asks_for_parts(path, source):
        return _file_to_copy(inner, found)
    nested = keep_open(parts.as_file(document, inner, found, limits))
    return _folder_to_copy(keep_open(parts.open_parts(nested, path, limits)), "")


def _copy_of_document(jail: Jail, plan: Plan, path: str, limits: documents.Limits) -> OpenFile:
    """Open a document as it is planned, since an earlier change of this call may have made it."""
    if isinstance(jail, LentJail):
        with jail.locate_exactly(path) as location:
            audit.note_read(path)
            return plan.resources.enter_context(location.open_file())
    with jail.locate_exactly(path) as location, plan.examine(location) as found:
        if location.kind != "file":
            raise location.not_a_file(location.kind)
        if found.size > limits.max_bytes:
            raise documents.UnreadableError("large").about(path, "unpacked")
        audit.note_read(path)
        plan.rely_on(found)
        copy = plan.resources.enter_context(unnamed_file(limits.folder))
        copy.writelines(found.pieces())
    copy.flush()
    return OpenFile(copy.fileno())


def _file_to_copy(inner: parts.Parts, found: str) -> CopySource:
    path = f"{inner.path}/{found}"
    inner.require_readable(inner.files[found])
    caveat = inner.caveat(inner.files[found])
    skipped = [Skipped(path=path, reason=caveat)] if caveat else []
    origin = Entry(NO_FOLDER, os.path.basename(path), path, "file")
    return CopySource(origin, {path: _file_node(inner, found)}, skipped)


def _folder_to_copy(inner: parts.Parts, folder: str) -> CopySource:
    """All that lies in a folder of a document, or with an empty `folder` in the document itself."""
    prefix = f"{folder}/" if folder else ""
    top = f"{inner.path}/{prefix}".removesuffix("/")
    files = [path for path in inner.files if path.startswith(prefix)]
    readable = [path for path in files if not inner.files[path].refusal]
    if files and not readable:
        inner.require_readable(inner.files[files[0]])
    folders = [f"{inner.path}/{path}" for path in sorted(inner.folders) if path.startswith(prefix)]
    skipped = [Skipped(path=path, reason=reason) for path, reason in inner.left_out(files)]
    if not (folder or files or folders):
        reasons = "".join(f" {file['reason']}" for file in skipped)
        raise CarrelError(
            "not_found", f"{quoted(top)} holds no files to unpack.{reasons}", "Read it as it is."
        )

    nodes = {path: Node("directory", wanted=FOLDER, copied_from=path) for path in [top, *folders]}
    nodes |= {f"{inner.path}/{path}": _file_node(inner, path) for path in readable}
    name = os.path.basename(folder or os.path.splitext(top)[0])
    return CopySource(Entry(NO_FOLDER, name, top, "directory"), nodes, skipped)


def _file_node(inner: parts.Parts, path: str) -> Node:
    part = inner.files[path]
    content = NewContent(partial(inner.pieces, part))
    return Node(
        "file", wanted=State("file", size=part.size), content=content, copied_from=f"{inner.path}/{path}"
    )
