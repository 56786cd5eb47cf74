"""Gives a table of texts its types, a column at a time.

One cell cannot say whether `1,234` has a decimal comma, or `03/04/2025` the day first. Its column usually can,
or else the table's other columns. Where the column could not, a remark says what was chosen.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from carrel.authoring.sheets import spellings
from carrel.authoring.sheets.spellings import Readings
from carrel.authoring.sheets.tables import some
from carrel.authoring.sheets.values import MOST_DIGITS, Rows
from carrel.errors import quoted

_SAMPLE = 200
_WHOLE = rf"-?(?:0|[1-9][0-9]{{0,{MOST_DIGITS - 1}}})"
_ALL_WHOLE = re.compile(rf"(?:{_WHOLE}\0)*+")
_ALL_WITH_POINT = re.compile(rf"(?:{_WHOLE}(?:\.[0-9]{{1,20}})?\0)*+")
_ALL_WITH_COMMA = re.compile(rf"(?:{_WHOLE}(?:,[0-9]{{1,20}})?\0)*+")
_NO_THOUSANDS = re.compile(r"[.,](?![0-9]{3}\0)")
_KEPT_AS_TEXT = re.compile(r"'(\s*[-=+@].*)|=\"([^\"]*)\"", re.DOTALL)
"""The two ways in which a CSV keeps a spreadsheet from reading a text as something else."""
_FROM_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)} | {ord("￥"): ord("¥")}
_THREE_PAIRS = re.compile(r"\d\d-\d\d-\d\d")
"""A date with its year at either end, or a code such as a British bank's."""
_CODE_HEADER = re.compile(r"code\b", re.IGNORECASE)
_TRUTHS = {"true": True, "false": False}
_NO_VALUE = {"-", "–", "—", "?", "n/a", "na", "#n/a", "nan", "null", "none", "tbd", "tbc"}

Parser = Callable[[str], Readings | None]


class Typed(NamedTuple):
    rows: Rows
    remarks: list[str]
    units: dict[int, str]
    """The currency or `%` that was taken off a column's numbers."""
    unsure_dates: list[str]
    """The columns in which the order of day and month was guessed."""


@dataclass
class _Column:
    texts: Sequence[str]
    parser: Parser | None = None
    """None for a column of text."""
    readings: dict[str, Readings] = field(default_factory=dict)
    votes: int = 0
    """How many more of its texts can be read only in the second way than only in the first."""
    plain_numbers: list[Any] | None = None
    """The values below the first row, if they needed no closer look."""


def typed(
    rows: list[list[str]],
    *,
    is_continental: bool = False,
    keeps_units: bool = False,
    day_first: bool | None = None,
) -> Typed:
    """Give rows of one length their types, in place.

    `is_continental` speaks for decimal commas and the day first, if nothing else does.
    `day_first` decides for all dates that can be read in both ways.
    With `keeps_units`, the caller shows each column's unit, so no remark tells of it.
    """
    width = len(rows[0]) if rows else 0
    cells = list(chain.from_iterable(rows))
    columns = [_examine(cells[index::width]) for index in range(width)]
    votes: Counter[Parser | None] = Counter()
    for column in columns:
        votes[column.parser] += column.votes
    comma_votes = votes[spellings.read_number]
    has_commas = comma_votes > 0 if comma_votes else is_continental
    all_units = {reading.unit for column in columns for reading in column.readings.values()}
    month_votes = votes[spellings.read_date]
    is_european = is_continental or has_commas or not all_units.isdisjoint({"£", "€", "GBP", "EUR"})
    is_month_first = month_votes > 0 if month_votes else not is_european

    result = Typed(rows, [], {}, [])
    typed_columns = []
    for index, column in enumerate(columns):
        takes_second = has_commas if column.parser is spellings.read_number else is_month_first
        if column.votes:
            takes_second = column.votes > 0
        is_told = day_first is not None and column.parser is spellings.read_date
        if is_told:
            takes_second = not day_first
        label = f"Column {quoted(column.texts[0], 40) if column.texts[0] else index + 1}"
        units = {reading.unit for reading in column.readings.values()}
        if len(units - {""}) > 1 or {"%", ""} <= units:
            result.remarks.append(
                f"{label} stays text, since its units differ: {some(sorted(units - {''}))}."
            )
            column = _Column(column.texts)
        elif unit := max(units, default=""):
            result.units[index] = unit
            if not keeps_units:
                meaning = (
                    "percentages, given as fractions: 5% is 0.05" if unit == "%" else f"amounts in {unit}"
                )
                result.remarks.append(f"{label} holds {meaning}.")
        typed_columns.append(_values(column, takes_second))
        order = _against_order(column, takes_second) if is_told else _ambiguities(column, takes_second)
        if order and not is_told and column.parser is spellings.read_date:
            result.unsure_dates.append(label)
        result.remarks.extend(f"{label} {doubt}" for doubt in order + _doubts(column, takes_second))
    for row, values in zip(rows, zip(*typed_columns, strict=True), strict=False):
        row[:] = values  # making as many new lists would take longer than all the rest
    return result


def _examine(texts: Sequence[str]) -> _Column:
    """Find out what a column holds."""
    body = texts[1:] or texts
    if len(texts) > 1 and not spellings.ID.fullmatch(texts[0]) and (column := _of_plain_numbers(texts)):
        return column
    filled = [text for text in body if text]
    spread = (text.strip() for text in filled[:: len(filled) // _SAMPLE + 1])
    sample = [text for text in spread if text and text.lower() not in _NO_VALUE]
    for parser in (spellings.read_number, spellings.read_date):
        fitting = sum(1 for text in sample if _read(parser, text))
        if not sample or 2 * fitting < len(sample):
            continue
        distinct = dict.fromkeys(texts)
        if parser is spellings.read_number and any(map(_is_id, distinct)):
            break
        if _CODE_HEADER.search(texts[0]) and all(map(_THREE_PAIRS.fullmatch, sample)):
            break
        readings = {text: reading for text in distinct if (reading := _read(parser, text))}
        only_second = sum(1 for reading in readings.values() if reading.first is None)
        only_first = sum(1 for reading in readings.values() if reading.second is None)
        return _Column(texts, parser, readings, only_second - only_first)
    return _Column(texts)


def _of_plain_numbers(texts: Sequence[str]) -> _Column | None:
    """Convert a column of numbers such as programs write, all at once. None if it holds anything else."""
    joined = "\0".join(texts[1:]) + "\0"
    if joined.count("\0") != len(texts) - 1 or _read(spellings.read_number, texts[0]):
        return None
    if _ALL_WHOLE.fullmatch(joined):
        return _Column(texts, plain_numbers=list(map(int, texts[1:])))
    for votes, pattern in ((-1, _ALL_WITH_POINT), (1, _ALL_WITH_COMMA)):
        if pattern.fullmatch(joined) and _NO_THOUSANDS.search(joined):
            numbers = list(map(float, joined[:-1].replace(",", ".").split("\0")))
            return _Column(texts, spellings.read_number, votes=votes, plain_numbers=numbers)
    return None


def _is_id(text: str) -> bool:
    return spellings.ID.fullmatch(text.translate(_FROM_FULL_WIDTH).strip()) is not None


def _read(parser: Parser, text: str) -> Readings | None:
    if len(text) > spellings.LONGEST:
        return None
    return parser(text.strip() if text.isascii() else text.translate(_FROM_FULL_WIDTH).strip())


def _values(column: _Column, takes_second: bool) -> list[Any]:
    if column.plain_numbers is not None:
        return [_text(column.texts[0]), *column.plain_numbers]
    if column.parser is None:
        return _texts_or_truths(column.texts)
    values = {text: _chosen(reading, takes_second) for text, reading in column.readings.items()}
    return [values[text] if text in values else _text(text) for text in column.texts]


def _texts_or_truths(texts: Sequence[str]) -> list[Any]:
    if all(text.lower() in _TRUTHS for text in texts[1:] if text):
        return [_TRUTHS.get(text.lower(), _text(text)) for text in texts]
    joined = "\0" + "\0".join(texts)
    if "\0'" in joined or "\0=" in joined:
        return list(map(_text, texts))
    return [text or None for text in map(str.strip, texts)]


def _text(text: str) -> str | None:
    if found := _KEPT_AS_TEXT.fullmatch(text):
        return found[1] or found[2] or None
    return text.strip() or None


def _chosen(reading: Readings, takes_second: bool) -> Any:
    if reading.first is None or (takes_second and reading.second is not None):
        return reading.second
    return reading.first


def _against_order(column: _Column, month_first: bool) -> list[str]:
    """Tell of a date that cannot have the order which the caller has named."""
    for text, reading in column.readings.items():
        if (reading.second if month_first else reading.first) is None:
            return [f"does not fit day_first: {quoted(text)} was taken as {_chosen(reading, month_first)}."]
    return []


def _ambiguities(column: _Column, takes_second: bool) -> list[str]:
    """Tell of texts that can be read in two ways. Each continues a sentence that starts with the column."""
    readings = column.readings
    doubts = []
    only_first = next((text for text, reading in readings.items() if reading.second is None), None)
    only_second = next((text for text, reading in readings.items() if reading.first is None), None)
    if only_first and only_second:
        doubts.append(f"mixes two ways of writing, as in {quoted(only_first)} and {quoted(only_second)}.")
    if not column.votes or (only_first and only_second):
        for text, reading in readings.items():
            if None not in reading and reading.first != reading.second:
                taken = _chosen(reading, takes_second)
                other = _chosen(reading, not takes_second)
                doubts.append(f"is ambiguous: {quoted(text)} was taken as {taken}, and could be {other}.")
                break
    return doubts


def _doubts(column: _Column, takes_second: bool) -> list[str]:
    """Say what else is uncertain about a column."""
    readings = column.readings
    if not readings:
        return []
    doubts = []
    text, reading = next(iter(readings.items()))
    if _THREE_PAIRS.fullmatch(text.strip()):
        taken = _chosen(reading, takes_second)
        doubts.append(f"may be codes, or have the year first: {quoted(text)} was taken as {taken}.")
    others = [
        quoted(text, 30) for text in dict.fromkeys(column.texts[1:]) if text not in readings and text.strip()
    ]
    if others:
        kind = "numbers" if column.parser is spellings.read_number else "dates"
        doubts.append(f"holds {kind}, but also text: {some(others)}.")
    return doubts
