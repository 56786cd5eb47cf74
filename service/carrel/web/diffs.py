"""A diff as rows to show, with the words that changed marked."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from carrel import documents
from carrel.errors import CarrelError
from carrel.history.review.comparisons import Effect, wording_of
from carrel.jail import Jail
from carrel.text.diffs import unified_diff
from carrel.text.three_way_merge import common_length
from carrel.workspaces.access import Workspace

_MOST_CHARS = 300_000
_WHY_NOT = {
    "binary_file": "It has no text to compare.",
    "not_found": "One of the two versions is no longer kept.",
    "too_large": "It is too large to compare.",
}
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_WORDS = re.compile(r"\w+|\W")


class Row(NamedTuple):
    kind: Literal["same", "removed", "added", "gap"]
    old: int | None
    new: int | None
    parts: tuple[str, str, str]
    """The line: what it shares with its counterpart at the start, what differs, and what it shares at the end."""


class Diff(NamedTuple):
    rows: list[Row]
    cut: bool


class Compared(NamedTuple):
    effect: Effect
    diff: Diff | None = None
    remark: str = ""


def compare_effects(workspace: Workspace, effects: Sequence[Effect]) -> list[Compared]:
    """They share the room of one diff."""
    with workspace.open() as jail:
        return [_compared(workspace, jail, effect, _MOST_CHARS // len(effects)) for effect in effects]


def _compared(workspace: Workspace, jail: Jail, effect: Effect, room: int) -> Compared:
    states = [side.state for side in (effect.old, effect.new) if side]
    if any(state.kind != "file" for state in states):
        return Compared(effect)
    if effect.old and effect.new and states[0].digest == states[1].digest:
        return Compared(effect, remark="" if effect.source else "Its content is the same.")
    if len(states) == 1 and room < _MOST_CHARS and documents.has_suffix(effect.path):
        return Compared(effect)  # a list of new documents does not wait for each to be parsed
    names = [effect.path, *filter(None, [effect.source])]
    try:
        old, new = (wording_of(workspace, jail, side, *names) for side in (effect.old, effect.new))
    except CarrelError as error:
        return Compared(effect, remark=_WHY_NOT.get(error.code) or error.detail)
    diff = compare(old.text, new.text, room)
    remarks = ["The documents’ words are compared, not their looks." * (old.is_document and new.is_document)]
    if not diff.rows:
        remarks.append(_WHY_NOT["too_large"] if diff.cut else "No line differs." * (len(states) > 1))
    return Compared(effect, diff, " ".join(filter(None, [*remarks, new.unread or old.unread])))


def compare(old: str, new: str, room: int = _MOST_CHARS) -> Diff:
    text, cut = unified_diff(old, new, "", room)
    runs = [list(run) for _, run in groupby(_rows(text.split("\n")[2:]), lambda row: row.kind)]
    for removed, added in pairwise(runs):
        if (removed[0].kind, added[0].kind) == ("removed", "added"):
            for at in range(min(len(removed), len(added))):
                removed[at], added[at] = _marked(removed[at], added[at])
    return Diff([row for run in runs for row in run], cut)


def _rows(lines: list[str]) -> Iterator[Row]:
    old = new = 0
    for at, line in enumerate(lines):
        parts = (line[1:], "", "")
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            if at:
                yield Row("gap", None, None, ("", "", ""))
        elif line.startswith("-"):
            yield Row("removed", old, None, parts)
            old += 1
        elif line.startswith("+"):
            yield Row("added", None, new, parts)
            new += 1
        elif line:
            yield Row("same", old, new, parts)
            old, new = old + 1, new + 1


def _marked(removed: Row, added: Row) -> tuple[Row, Row]:
    lines = [_WORDS.findall(row.parts[0]) for row in (removed, added)]
    start = common_length(*lines)
    end = common_length(*(words[start:][::-1] for words in lines))
    if not start and not end:
        return removed, added
    before, after = (
        ("".join(words[:start]), "".join(words[start : len(words) - end]), "".join(words[len(words) - end :]))
        for words in lines
    )
    return removed._replace(parts=before), added._replace(parts=after)
