"""`edit_document`, which runs in the child process: it finds `old_text`, and has the steps worked out and taken."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from carrel.authoring.pool import Authored
from carrel.authoring.tracked.blocks import BlockEditor
from carrel.authoring.tracked.characters import Char
from carrel.authoring.tracked.comments import add_comment
from carrel.authoring.tracked.fields import Fields
from carrel.authoring.tracked.inline import InlineEditor
from carrel.authoring.tracked.lines import OldLine, new_lines
from carrel.authoring.tracked.markup import Node, refusal
from carrel.authoring.tracked.matches import Matches, Passage, find_matches
from carrel.authoring.tracked.revisions import Revisions
from carrel.authoring.tracked.steps import Addition, Removal, Replacement, Step, steps_for
from carrel.authoring.tracked.view import View
from carrel.documents.formats.shared.package import DAMAGE_ERRORS
from carrel.documents.limits import Limits
from carrel.documents.refusals import UnreadableError
from carrel.errors import bad_argument
from carrel.text.diffs import MOST_LINES_LISTED, Comparison
from carrel.text.encodings import with_line_feeds

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"\*\*\S|~~\S|^#{1,6} |^\|.*\|$|\]\(http", re.MULTILINE)
_MOST_AUTHOR_CHARS = 100


def edit_document(
    data: bytes,
    *,
    path: str,
    old_text: str,
    new_text: str,
    replace_all: bool,
    track_changes: bool,
    comment: str | None,
    author: str,
    limits: list[Any],
    most_diff_chars: int,
) -> Authored:
    """Make the edit. The facts are the tool's result, but for its version. No data means that nothing changed."""
    new_text = _storable("new_text", new_text)
    comment = _storable("comment", comment or "")
    author = author_name(author)
    view = open_view(data, Limits(*limits), path)
    fields = Fields(list(view.file.roots.values()))
    matches = find_matches(
        view, fields, path, with_line_feeds(old_text, cr=True), new_text, replace_all=replace_all
    )
    steps = [list(_steps_in(view, passage)) for passage in matches.passages]
    changes_text = any(steps)
    result = {"path": path, "replacements": 0, "lines": [], "short_diff": "", "diff": "", "truncated": False}
    if not changes_text and not comment:
        return Authored(b"", result | {"detail": _why_unchanged(old_text, new_text)})
    view.file.check_protection(changes_text=changes_text, is_tracked=track_changes)

    revisions = Revisions(view.file, author, is_tracked=track_changes)
    _take(view, revisions, fields, steps, comment, matches.first_chars)
    saved = saved_bytes(view, path)

    comparison = Comparison.of(view.text, open_view(saved, Limits(*limits), path).text)
    result["diff"], result["truncated"] = comparison.unified(path, most_diff_chars)
    result["short_diff"] = comparison.short()
    if changes_text:
        result["replacements"] = matches.total
        result["lines"] = _new_line_numbers(matches.passages)
    result["detail"] = " ".join(_remarks(revisions, steps, matches, comment))
    return Authored(saved, result)


def author_name(author: str) -> str:
    return " ".join(_NOT_IN_XML.sub(" ", author).split())[:_MOST_AUTHOR_CHARS]


def saved_bytes(view: View, path: str) -> bytes:
    try:
        return view.file.save()
    except DAMAGE_ERRORS:
        raise UnreadableError("damaged").about(path) from None
    except UnreadableError as error:
        raise error.about(path) from None


def _storable(argument: str, text: str) -> str:
    if found := _NOT_IN_XML.search(text):
        fault = f"holds the control character U+{ord(found[0]):04X}, which a Word file cannot store."
        raise bad_argument(argument, fault, "Leave it out.")
    return with_line_feeds(text, cr=True)


def open_view(data: bytes, limits: Limits, path: str) -> View:
    try:
        return View(data, limits)
    except DAMAGE_ERRORS:
        raise UnreadableError("damaged").about(path) from None
    except UnreadableError as error:
        raise error.about(path) from None


def _steps_in(view: View, passage: Passage) -> Iterator[Step]:
    """The steps for some lines, and the same for each header or footer that repeats them."""
    repeats = [view.repeats_of(line) for line in passage.lines]
    if len(set(map(len, repeats))) > 1:
        raise refusal("Some of those lines are in several headers or footers.", "Edit one line at a time.")
    for lines in [[view.chars_of(line) for line in passage.lines], *zip(*repeats, strict=True)]:
        old = list(map(OldLine.of, lines))
        yield from steps_for(old, new_lines(passage.new_text, old, view.paragraphs))


def _take(
    view: View,
    revisions: Revisions,
    fields: Fields,
    steps: list[list[Step]],
    comment: str,
    matched: list[Char],
) -> None:
    """Change the XML: first add all that is new, then the comment, and last delete."""
    inline = InlineEditor(revisions, fields)
    blocks = BlockEditor(view, revisions, fields)
    all_steps = [step for passage in steps for step in passage]
    added = []
    for step in all_steps:
        if isinstance(step, Replacement):
            added.append(inline.insert(step))
        else:
            added.append(blocks.add(step) if isinstance(step, Addition) else [])
    doomed = []
    for step in all_steps:
        if isinstance(step, Replacement):
            doomed.append(inline.nodes_to_delete(step))
        else:
            doomed.append(blocks.nodes_to_delete(step) if isinstance(step, Removal) else [])
    if comment:
        count = len(steps[0])
        changed: list[Node] = [node for nodes in added[:count] + doomed[:count] for node in nodes]
        add_comment(revisions, comment, changed or inline.nodes_of(matched))
    for nodes in doomed:
        for node in nodes:
            revisions.delete(node)
    for step in all_steps:
        if isinstance(step, Replacement):
            inline.delete_breaks(step)
        elif isinstance(step, Removal):
            blocks.remove(step)
    revisions.update_fallbacks()


def _new_line_numbers(passages: list[Passage]) -> list[int]:
    numbers = []
    growth = 0
    for passage in passages[:MOST_LINES_LISTED]:
        numbers.append(passage.lines[0] + 1 + growth)
        growth += passage.new_text.count("\n") - len(passage.lines)
    return list(dict.fromkeys(numbers))


def _why_unchanged(old_text: str, new_text: str) -> str:
    if old_text == new_text:
        return "Nothing was changed. `old_text` and `new_text` are the same, and there is no `comment`."
    return (
        "Nothing was changed. The texts differ only in what is not typed text: automatic numbers and bullets, "
        "which Word counts itself, or marks such as [Change 1]."
    )


def _remarks(revisions: Revisions, steps: list[list[Step]], matches: Matches, comment: str) -> Iterator[str]:
    if any(steps):
        yield f"Tracked as a change by {revisions.author}." if revisions.is_tracked else "Not tracked."
    if comment:
        yield "Added the comment at the first place." if matches.total > 1 else "Added the comment."
    if matches.left_alone:
        lines = ", ".join(str(line + 1) for line in matches.left_alone[:10])
        more = " and more" if len(matches.left_alone) > 10 else ""
        yield f"Left as it is in fields, numbers, charts or comments, which are not edited: line {lines}{more}."
    if any(_MARKDOWN.search(text) for step in chain(*steps) for text in _texts_of(step)):
        yield "Markdown is not applied in an edit, so its signs stand in the text."


def _texts_of(step: Step) -> list[str]:
    if isinstance(step, Addition):
        return [line.text for line in step.lines if not line.is_row]
    return [step.text] if isinstance(step, Replacement) else []
