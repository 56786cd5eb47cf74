"""Reads the pictures that a new document shows. They come through the caller's jail, and from nowhere else."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager

from carrel import audit
from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files.states import ExaminedEntry
from carrel.jail import Jail
from carrel.operations.unpack import copy_source

_MOST_PICTURES = 500


def read_pictures(jail: Jail, plan: Plan, sources: list[str], folder: str) -> list[bytes]:
    """The bytes of each picture. A path starts at `folder` or, if nothing is there, at the root."""
    if len(sources) > _MOST_PICTURES:
        raise _too_many(f"are more than {_MOST_PICTURES}")
    room = int(jail.settings.max_document_bytes)
    pictures = []
    for source in sources:
        try:
            pictures.append(_read_nearest(jail, plan, source, folder, room))
        except CarrelError as error:
            error.detail = f"The picture {quoted(source)} cannot be used. {error.detail}"
            raise
        room -= len(pictures[-1])
    return pictures


def _read_nearest(jail: Jail, plan: Plan, source: str, folder: str, room: int) -> bytes:
    if not source or source.startswith("data:"):
        detail = "It is not a file of the workspace."
        raise CarrelError(
            "invalid_argument", detail, "Upload the picture or write it as SVG, and give its path."
        )
    if jail.route(source) is not jail:
        return _read(jail, plan, source, room)
    root = jail.route(folder).scope.prefix  # Markdown that lies in a reference means the pictures there
    if source.startswith("/"):
        return _read(jail, plan, root + source, room)
    try:
        return _read(jail, plan, posixpath.join(folder, source), room)
    except CarrelError as error:
        climbs = source.startswith("..")
        if folder and not climbs and error.code in ("not_found", "not_a_directory"):
            return _read(jail, plan, root + source, room)
        raise


def _read(jail: Jail, plan: Plan, path: str, room: int) -> bytes:
    with _examine(jail, plan, path) as picture:
        if picture.size > room:
            raise _too_many(f"take more than {int(jail.settings.max_document_bytes)} bytes")
        return picture.read()


@contextmanager
def _examine(jail: Jail, plan: Plan, path: str) -> Iterator[ExaminedEntry]:
    """Open a file, here or in a reference, or a part such as `report.docx/picture-1.png`."""
    parts = copy_source(jail, plan, path)
    if parts and parts.origin.kind == "file":
        with plan.examine_node(parts.nodes[parts.origin.path], parts.origin.path) as part:
            yield part
        return
    with jail.route(path).locate(path) as location:
        if location.require() != "file":
            raise location.not_a_file(location.kind)
        audit.note_read(location.path)
        with plan.examine(location) as file:
            yield file


def _too_many(fault: str) -> CarrelError:
    detail = f"The document's pictures {fault}. Nothing was changed."
    return CarrelError("too_large", detail, "Use fewer or smaller pictures, or split the document.")
