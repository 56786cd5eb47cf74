"""The operations behind `move_file` and `copy_file`, for files and folders. A link is moved or copied as a link.

The destination is always the whole new path, never a folder to put the source in. Folders are not merged. A
Markdown file that arrives in `Notes/` gets a note's header, and a copy to a document's name is converted.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from carrel import audit
from carrel.change.paths import is_within, renamed
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node
from carrel.change.quota import Usage
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.states import State
from carrel.jail import NOTES, Entry, Jail, Location
from carrel.jail.letter_case import caseless
from carrel.jail.path_syntax import check_depth, check_text
from carrel.operations import convert_binary
from carrel.operations.convert import changes_format, check_name_fits, converted
from carrel.operations.copy_source import CopySource
from carrel.operations.delete import keep_notes_folder, refuse_root
from carrel.operations.save import allow_replacing, give_header, put_bytes
from carrel.operations.unpack import copy_source
from carrel.operations.write_document import MadeDocument
from carrel.operations.write_target import already_exists
from carrel.results.changes import MoveResult
from carrel.text.lookalikes import plain_spelling


def move_file(
    jail: Jail, plan: Plan, source: str, destination: str, *, overwrite: bool = False
) -> MoveResult:
    """Plan a move. With `overwrite`, it may replace a file or an empty folder."""
    with _locate_both_ends(jail, plan, source, destination, overwrite, "moved") as (origin, target):
        if origin.kind == "file" and changes_format(origin.path, target.path):
            with plan.examine(origin) as file:
                check_name_fits(jail, file, target.path)
        plan.admit(size=0, files=0, folders=len(target.missing))
        if target.kind:
            plan.delete(target.path)
        node = plan.remove(origin.path)
        node.may_replace = target.kind is not None
        plan.attach(target.path, node)
    keep_notes_folder(plan, origin.path)
    result = MoveResult(source=origin.path, destination=target.path)
    goes_deeper = target.path.count("/") > origin.path.count("/")
    if not goes_deeper and not is_within(target.path, NOTES):
        return result  # without listing what a folder holds
    paths = [path for path, _ in plan.walk(node, target.path, whole=True)]
    if goes_deeper:
        _check_depth(jail, paths)
    return _add_note_headers(jail, plan, paths, result)


def copy_file(
    jail: Jail, plan: Plan, source: str, destination: str, *, overwrite: bool = False
) -> MoveResult:
    """Plan a copy. With `overwrite`, it may replace a file or an empty folder. Pipes and devices are left out."""
    try:
        return _copy(jail, plan, source, destination, overwrite)
    except CarrelError as error:
        page = convert_binary.named_page(source, destination)
        if error.code != "not_found" or page is None:
            raise
        pdf, number = page
        if elsewhere := copy_source(jail, plan, pdf):
            if elsewhere.origin.kind != "file":
                raise
            return _copy_page(jail, plan, elsewhere, number, destination, overwrite)
        with _locate_both_ends(jail, plan, pdf, destination, overwrite, "copied") as (origin, target):
            if origin.kind != "file":
                raise
            audit.note_read(origin.path)
            with plan.examine(origin) as file:
                picture = convert_binary.convert(jail, file, target.path, number)
            return _put_converted(plan, picture, origin, target, overwrite)


def _copy(jail: Jail, plan: Plan, source: str, destination: str, overwrite: bool) -> MoveResult:
    if parts := copy_source(jail, plan, source):
        return _copy_parts(jail, plan, parts, destination, overwrite)
    with _locate_both_ends(jail, plan, source, destination, overwrite, "copied") as (origin, target):
        if origin.kind == "other":
            raise origin.not_a_file(origin.kind)
        if origin.kind == "file" and changes_format(origin.path, target.path):
            audit.note_read(origin.path)
            with plan.examine(origin) as file:
                document = converted(jail, plan, file, target.path)
            if document:
                return _put_converted(plan, document, origin, target, overwrite)
        copies = {
            renamed(path, origin.path, target.path): _copy_of(plan, node, path)
            for path, node in plan.walk(plan.node(origin.path), origin.path, whole=True)
            if node.kind != "other"
        }
        if target.path.count("/") > origin.path.count("/"):
            _check_depth(jail, list(copies))
        return _attach_copies(jail, plan, copies, origin, target, overwrite)


def _copy_parts(jail: Jail, plan: Plan, parts: CopySource, destination: str, overwrite: bool) -> MoveResult:
    """Plan a copy of what lies within a mail, a ZIP or a reference. `skipped` names what was left out."""
    origin = parts.origin
    with _locate_destination(jail, destination, origin) as target:
        _check_target(plan, origin, target, overwrite, "copied")
        if origin.kind == "file" and changes_format(origin.path, target.path):
            with plan.examine_node(parts.nodes[origin.path], origin.path) as file:
                document = converted(jail, plan, file, target.path, root=origin.scope.prefix)
            if document:
                return _put_converted(plan, document, origin, target, overwrite)
        copies = {renamed(path, origin.path, target.path): node for path, node in parts.nodes.items()}
        _check_depth(jail, list(copies))
        for path in copies:
            check_text(path, jail.settings)
        result = _attach_copies(jail, plan, copies, origin, target, overwrite)
    if parts.skipped:
        result["skipped"] = parts.skipped
    return result


def _copy_page(
    jail: Jail, plan: Plan, pdf: CopySource, number: str, destination: str, overwrite: bool
) -> MoveResult:
    """Plan a picture of one page of a PDF that lies within a mail, a ZIP or a reference."""
    origin = pdf.origin
    with _locate_destination(jail, destination, origin) as target:
        _check_target(plan, origin, target, overwrite, "copied")
        with plan.examine_node(pdf.nodes[origin.path], origin.path) as file:
            picture = convert_binary.convert(jail, file, target.path, number)
        return _put_converted(plan, picture, origin, target, overwrite)


def _attach_copies(
    jail: Jail, plan: Plan, copies: dict[str, Node], origin: Entry, target: Location, overwrite: bool
) -> MoveResult:
    """Put new nodes at their paths, which are at and below the target, if the quota has room for them."""
    if target.kind:
        plan.delete(target.path)
    size, files, folders = Usage.of([copy.wanted for copy in copies.values()])
    plan.admit(size, files, folders + len(target.missing))
    for path, copy in copies.items():
        copy.is_implied = path != target.path
        plan.attach(path, copy)
    copies[target.path].may_replace = overwrite
    plan.put_in_order(copies[target.path])
    return _add_note_headers(
        jail, plan, list(copies), MoveResult(source=origin.path, destination=target.path)
    )


def _put_converted(
    plan: Plan, document: MadeDocument, origin: Entry, target: Location, overwrite: bool
) -> MoveResult:
    """Plan a document that was made from the source, where the copy would be."""
    if target.kind:
        plan.delete(target.path)
    put_bytes(plan, target.path, None, document.data)
    if overwrite:
        allow_replacing(plan, target.path)
    result = MoveResult(source=origin.path, destination=target.path, converted=True)
    if document.warnings:
        result["warnings"] = document.warnings
    return result


def _copy_of(plan: Plan, node: Node, path: str) -> Node:
    """A new node that copies this one. A file is read only when the copy is staged, and gets its digest then."""
    with plan.examine_node(node, path) as found:
        state = State("file", None, found.size, found.mode) if node.kind == "file" else found.state
    if node.kind == "file":
        audit.note_read(path)
    content = None if node.kind == "directory" else plan.content_of(node)
    return Node(node.kind, wanted=state, content=content, copied_from=path)


@contextmanager
def _locate_both_ends(
    jail: Jail, plan: Plan, source: str, destination: str, overwrite: bool, verb: str
) -> Iterator[tuple[Location, Location]]:
    """Yield the locations of the source and the destination, or refuse. `verb` is "moved" or "copied"."""
    locate_source = jail.locate_to_change if verb == "moved" else jail.locate
    with (
        locate_source(source, follow=False) as origin,
        _locate_destination(jail, destination, origin) as target,
    ):
        refuse_root(origin, verb)
        origin.require()
        asked = destination.replace("\\", "/").rpartition("/")[2]
        if target.path == origin.path and _is_respelling(jail, origin, asked, verb):
            # The destination resolved to the source itself. Make it the free name that was asked for.
            target.name = asked
            target.path = origin.path.removesuffix(origin.name) + asked
            target.kind = None
        _check_target(plan, origin, target, overwrite, verb)
        yield origin, target


def _locate_destination(jail: Jail, destination: str, origin: Entry) -> Location:
    """Resolve the destination. Names that the source brings along keep their spelling; the others were typed."""
    source_names = origin.path.split("/")
    resolver = jail.verbatim(lambda path: os.path.basename(path) in source_names)
    return resolver.locate_to_change(destination, follow=False)


def _is_respelling(jail: Jail, origin: Location, asked: str, verb: str) -> bool:
    """Whether `asked` is another spelling of the source's name, which the caller then wants it to have."""
    if asked == origin.name:
        return False
    if jail.ignores_case and caseless(asked) == caseless(origin.name):
        return verb == "moved"  # the volume has no room for both
    return plain_spelling(asked) == plain_spelling(origin.name)


def _check_target(plan: Plan, origin: Entry, target: Location, overwrite: bool, verb: str) -> None:
    """Refuse a destination that the source may not take."""
    path_inside = os.path.normpath(f"{target.path}/{origin.name}")
    whole_path_hint = f"To put it in that folder, give the whole path: {quoted(path_inside)}."
    is_filled = target.kind == "directory" and plan.holds_anything(target.path)
    # A workspace always has `Notes/`, so moving it away leaves an empty one. That must not block the move back.
    is_onto_empty_notes = target.path == NOTES and origin.kind == target.kind == "directory" and not is_filled
    is_into_folder = target.kind == "directory" and origin.kind != "directory"
    if target.kind and target.respelled and not is_into_folder:
        raise target.other_spelling("already_exists")
    if target.kind and not overwrite and not is_onto_empty_notes:
        raise already_exists(
            target.path,
            whole_path_hint if target.kind == "directory" else "Choose another name, or pass overwrite=true.",
        )
    if is_within(target.path, origin.path):
        raise CarrelError(
            "invalid_argument",
            f"{quoted(origin.path)} cannot be {verb} onto or into itself.",
            "Choose another destination.",
        )
    if is_into_folder:
        raise CarrelError(
            "is_directory",
            f"{quoted(target.path)} is a folder, and a file cannot replace it.",
            whole_path_hint,
        )
    if is_filled:
        raise CarrelError(
            "directory_not_empty",
            f"{quoted(target.path)} has content, and folders are neither merged nor replaced.",
            f"Delete it first to replace it. {whole_path_hint}",
        )
    if target.kind not in (None, "directory") and origin.kind == "directory":
        raise CarrelError(
            "not_a_directory",
            f"{quoted(target.path)} is a file, and a folder cannot replace it.",
            "Delete it first.",
        )
    target.check_new_names()


def _check_depth(jail: Jail, paths: list[str]) -> None:
    """Refuse paths that are deeper than the limit, since they could never be reached again."""
    check_depth(max(path.count("/") for path in paths) + 1, jail.settings)


def _add_note_headers(jail: Jail, plan: Plan, paths: list[str], result: MoveResult) -> MoveResult:
    """Give a header to each note among `paths` that lacks one, and say so in the result."""
    for path in filter(notes.is_note, paths):
        node = plan.node(path)
        assert node is not None
        is_implied = node.is_implied or (node.origin is not None and node.wanted is None)
        with suppress(CarrelError):  # a `.md` that is no text, or that there is no room for, stays as it is
            if give_header(jail, plan, path):
                result["header_added"] = True
                node.is_implied = is_implied
    return result
