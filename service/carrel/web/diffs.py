"""The difference that a change made, as the rows of a table, with the words that changed marked."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Literal, NamedTuple

from carrel import documents
from carrel.errors import CarrelError
from carrel.history.review.comparisons import Effect, comparable_text_of
from carrel.jail import Jail
from carrel.text.comparing.words import changed_words
from carrel.text.diffs import MOST_LINE_CHARS, Comparison
from carrel.workspaces.access import Workspace

_MOST_CHARS = 300_000
_CHARS_OF_AN_EMPTY_ROW = 2
_WHY_NOT_COMPARED = {
    "binary_file": "It has no text to compare.",
    "not_found": "One of the two versions is no longer kept.",
    "too_large": "It is too large to compare.",
}


class DiffRow(NamedTuple):
    """One row of the table. A `gap` stands for the unchanged lines between two blocks."""

    kind: Literal["same", "removed", "added", "gap"]
    old_number: int | None = None
    new_number: int | None = None
    parts: Sequence[str] = ()
    """Its text, cut so that every second part differs from the line's counterpart."""


class DiffTable(NamedTuple):
    rows: list[DiffRow]
    is_cut: bool


class ComparedPath(NamedTuple):
    """What happened to one path: its table, if it has one, and what a reader must know besides."""

    effect: Effect
    diff: DiffTable | None = None
    remark: str = ""


def compare_effects(workspace: Workspace, effects: Sequence[Effect]) -> list[ComparedPath]:
    """Compare each path's text before and after. Together the tables are no larger than one may be."""
    with workspace.open() as jail:
        return [_compare_path(workspace, jail, effect, _MOST_CHARS // len(effects)) for effect in effects]


def diff_table(old: str, new: str, room: int = _MOST_CHARS) -> DiffTable:
    """The table for two texts, with up to `room` characters."""
    rows: list[DiffRow] = []
    is_cut = False
    for line in Comparison.of(old, new).lines():
        if line.kind == "header":
            if rows:
                rows.append(DiffRow("gap"))
            continue
        text = line.shortened(MOST_LINE_CHARS)
        room -= len(text) + _CHARS_OF_AN_EMPTY_ROW
        if text != line.text or room < 0:
            is_cut = True
        rows.append(DiffRow(line.kind, line.old_number, line.new_number, [text]))
        if room < 0:
            break
    return DiffTable(_with_changed_words_marked(rows), is_cut)


def _compare_path(workspace: Workspace, jail: Jail, effect: Effect, room: int) -> ComparedPath:
    states = [side.state for side in (effect.old, effect.new) if side]
    has_both_sides = len(states) == 2
    if any(state.kind != "file" for state in states):
        return ComparedPath(effect)
    if has_both_sides and states[0].digest == states[1].digest:
        return ComparedPath(effect, remark="" if effect.source else "Its content is the same.")
    is_one_of_several = room < _MOST_CHARS
    if len(states) == 1 and is_one_of_several and documents.has_suffix(effect.path):
        return ComparedPath(effect)  # a list of new documents does not wait for each to be parsed

    names = [effect.path, effect.source] if effect.source else [effect.path]
    try:
        old = comparable_text_of(workspace, jail, effect.old, *names)
        new = comparable_text_of(workspace, jail, effect.new, *names)
    except CarrelError as error:
        return ComparedPath(effect, remark=_WHY_NOT_COMPARED.get(error.code) or error.detail)

    table = diff_table(old.text, new.text, room)
    remarks = []
    if old.is_document and new.is_document:
        remarks.append("The documents’ words are compared, not their looks.")
    if has_both_sides and not table.rows:
        remarks.append("No line differs.")
    if unread := new.unread or old.unread:
        remarks.append(unread)
    return ComparedPath(effect, table, " ".join(remarks))


def _with_changed_words_marked(rows: list[DiffRow]) -> list[DiffRow]:
    """Where added lines follow removed ones, the first of each are taken as a pair, and so on."""
    runs = [list(run) for _, run in groupby(rows, attrgetter("kind"))]
    for removed, added in pairwise(runs):
        if removed[0].kind == "removed" and added[0].kind == "added":
            for index in range(min(len(removed), len(added))):
                removed[index], added[index] = _mark_pair(removed[index], added[index])
    return [row for run in runs for row in run]


def _mark_pair(removed: DiffRow, added: DiffRow) -> tuple[DiffRow, DiffRow]:
    (old,) = removed.parts
    (new,) = added.parts
    found = changed_words(old, new)
    if sum(hunk.end - hunk.start for hunk in found) == len(old):  # they have nothing in common
        return removed, added
    old_cuts = [cut for hunk in found for cut in (hunk.start, hunk.end)]
    new_cuts = [cut for hunk in found for cut in (hunk.new_start, hunk.new_end)]
    return removed._replace(parts=_cut(old, old_cuts)), added._replace(parts=_cut(new, new_cuts))


def _cut(text: str, cuts: list[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
