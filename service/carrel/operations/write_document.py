"""Making a Word file, a PDF or a workbook from text, for `write_file` and for a copy that converts.

A document holds more than the text that is read from it. So a new text replaces only a document that has nothing
more: one that Carrel made from text, and that nobody has changed since.
"""

import posixpath
from typing import NamedTuple

from carrel import authoring, documents
from carrel.authoring import made_mark
from carrel.change.paths import with_ancestors
from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files.states import ExaminedEntry
from carrel.jail import Jail
from carrel.operations.document_pictures import read_pictures
from carrel.operations.save import put_bytes
from carrel.operations.text_files import MADE_FROM_TEXT, is_plain_text, suffix_of, way_to_change
from carrel.results.changes import WriteResult
from carrel.settings import MIB

MOST_MARKDOWN_BYTES = 2 * MIB


class MadeDocument(NamedTuple):
    data: bytes
    warnings: list[str]


def is_made_from_text(path: str) -> bool:
    """Whether text that is written to this name becomes a document."""
    return suffix_of(path) in MADE_FROM_TEXT and documents.kind_of_binary(b"", path) is not None


def write_document(jail: Jail, plan: Plan, path: str, old: ExaminedEntry | None, text: str) -> WriteResult:
    """Plan a document that is made from Markdown or, for a workbook, from tables."""
    check_replaceable(jail, old)  # before the work, which may take seconds
    made = make_document(jail, plan, path, text, folder=posixpath.dirname(path))
    result = _put_marked(plan, path, old, made.data)
    if made.warnings:
        result["warnings"] = made.warnings
    return result


def check_replaceable(jail: Jail, old: ExaminedEntry | None) -> None:
    """Refuse to make a document in place of one that would lose something by it."""
    if old is None or not old.size or is_plain_text(jail, old):
        return
    if old.size <= jail.settings.max_document_bytes and made_mark.is_as_made(old.read()):
        return
    path = old.entry.path
    raise CarrelError(
        "binary_file",
        f"{quoted(path)} was not made by write_file, or has been changed since, so writing it anew would "
        "lose its layout or those changes. Nothing was changed.",
        f"{way_to_change(path)} To replace it all the same, delete it first.",
        for_programs=True,
    )


def make_document(
    jail: Jail, plan: Plan, path: str, text: str, *, folder: str, is_markdown: bool = True
) -> MadeDocument:
    """Make the document that `path` names. The paths of its pictures start at `folder`."""
    _rely_on_free_name(plan, path)
    content = text.encode()
    suffix = suffix_of(path)
    check_content(path, content)
    if suffix == ".xlsx":
        workbook = authoring.run(jail.settings, "sheets.jobs:from_text", content)
        return MadeDocument(workbook.data, workbook.facts["warnings"])
    pictures = []
    if is_markdown and "![" in text:
        sources = authoring.run(jail.settings, "markdown.make:find_pictures", content).facts
        pictures = read_pictures(jail, plan, sources, folder)
    name = posixpath.basename(path)[: -len(suffix)].encode(errors="replace").decode()
    made = authoring.run(
        jail.settings,
        "markdown.make:make",
        content,
        *pictures,
        kind=suffix.removeprefix("."),
        name=name,
        is_markdown=is_markdown,
    )
    return MadeDocument(made.data, made.facts)


def _rely_on_free_name(plan: Plan, path: str) -> None:
    """If nothing is at a path, have the call refused should another program put a file there during the work."""
    for step in with_ancestors(path):
        folder = plan.node(posixpath.dirname(step))
        if folder and plan.node(step) is None:
            folder.absent.add(posixpath.basename(step))


def check_content(path: str, content: bytes) -> None:
    if content.startswith((b"%PDF-", b"PK\x03\x04", b"{\\rtf")):
        raise CarrelError(
            "binary_file",
            f"The text for {quoted(path)} is a document's own code, which would be shown as it is. "
            "Nothing was changed.",
            "Write Markdown, or CSV for a workbook. To store a finished file, upload it.",
        )
    if len(content) > MOST_MARKDOWN_BYTES and suffix_of(path) != ".xlsx":
        raise CarrelError(
            "too_large",
            f"The text for {quoted(path)} is larger than {MOST_MARKDOWN_BYTES} bytes. Nothing was changed.",
            "Split it into several documents.",
        )


def _put_marked(plan: Plan, path: str, old: ExaminedEntry | None, data: bytes) -> WriteResult:
    if old:
        plan.rely_on(old)  # a person may save it while this call runs
    return put_bytes(plan, path, old, made_mark.marked(data))
