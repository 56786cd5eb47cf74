"""Recognising soft-deleted rows: those that an application hides, but keeps in its table.

A mark is a column such as `deleted_at`, `is_archived` or `status`, and is found by its name. `hiding_marks`
finds those of a notes table, `deletion_marks` those of sessions and users, and `is_hidden` applies them to a row.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from carrel.legacy.source.column_mapping import ColumnPath, normalize_name
from carrel.legacy.source.database import SourceRecord
from carrel.legacy.source.values import text_of

# After the English words come those of Spanish, Portuguese, French, Italian, German and Dutch.
_DELETED_WORDS = (
    "deleted?|deletion|del|removed|trash(ed)?|discarded|destroyed|tombstoned?|erased|purged"
    "|borrad[oa]|eliminad[oa]|eliminaci[oó]n|papelera"
    "|apagad[oa]|exclu[ií]d[oa]|exclus[aã]o|removid[oa]|deletad[oa]|lixeira"
    "|supprim[eé]e?|suppression|effac[eé]e?|corbeille"
    "|cancellat[oa]|cancellazione|eliminat[oa]|cestino"
    "|gel(ö|oe?)scht|l(ö|oe?)sch(datum|kennzeichen)|papierkorb"
    "|verwijderd|prullenbak"
)
_ARCHIVED_WORDS = (
    "archived?|hidden|conflict"
    "|archivad[oa]|ocult[oa]|arquivad[oa]|archiv(é|ée|ee)|archiviat[oa]|archiviert|gearchiveerd"
)
_PREFIXES = "is|in|was|marked|date|time|es|esta|est|ist|en|fecha(de)?|data(de|di)?|datede|datum"
_SUFFIXES = "at|on|time|ts|date|timestamp|flag|en|el|em|le|il|am|op"
# A template for the name of a column such as `is_deleted`. `format` puts the words in.
_FLAG_COLUMN = f"(note|row)?({_PREFIXES})?(soft)?({{}})({_SUFFIXES})?(utc|ms)?"
_ACTIVE_COLUMN = re.compile("(is)?(active|visible|alive|activ[oa]|ativ[oa]|actif|attiv[oa]|aktiv|actief)")
_STATUS_COLUMN = re.compile("(row|note|record|lifecycle)?(status|state)|estado|statut|[eé]tat|stato")
_WORDS_FOR_NO = "f|false|n|no|fals[oa]|n[aã]o|non|faux|nein|falsch|nee"
_UNSET = re.compile(
    rf"|0+(\.0+)?|{_WORDS_FOR_NO}|null|\0|-?infinity|(0000|0001|9999)-.*|1970-01-01[ t0:.+z]*"
)
_LIVE_STATUSES = ("", "normal", "active", "live", "published", "draft", "open", "visible")
_STATUS_CHARS_SHOWN = 40


class DeletionMark(NamedTuple):
    """A column that can hide a row."""

    field: ColumnPath
    hides: re.Pattern[str] | None = None
    """The values that hide a row, in lower case. By default, any that is set."""

    @property
    def column(self) -> str:
        return self.field.column

    def value(self, row: SourceRecord) -> str:
        return text_of(self.field.value_in(row)).strip().lower()

    def hides_row(self, row: SourceRecord) -> bool:
        if self.hides:
            return self.hides.fullmatch(self.value(row)) is not None
        return _UNSET.fullmatch(self.value(row)) is None


_DELETED_STATUS = re.compile(_FLAG_COLUMN.format(_DELETED_WORDS).replace("(soft)?", "[-_ ]?(soft[-_ ]?)?"))
_HIDDEN_STATUS = re.compile(f"{_DELETED_STATUS.pattern}|{_ARCHIVED_WORDS}|inactive")
_FALSE = re.compile(f"0|{_WORDS_FOR_NO}")


def deletion_marks(columns: Iterable[str]) -> list[DeletionMark]:
    """The marks of a table of sessions or users. One that is only archived or inactive is still there."""
    return _find_marks(columns, _DELETED_WORDS, _DELETED_STATUS)


def hiding_marks(columns: Iterable[str]) -> list[DeletionMark]:
    """The marks of a table of notes, which hide a note that is deleted, archived or inactive."""
    columns = list(columns)
    marks = _find_marks(columns, f"{_DELETED_WORDS}|{_ARCHIVED_WORDS}", _HIDDEN_STATUS)
    for name in columns:
        if _ACTIVE_COLUMN.fullmatch(normalize_name(name)):
            marks.append(DeletionMark(ColumnPath(name), _FALSE))
    return marks


def asked_mark(field: ColumnPath, values: str) -> DeletionMark:
    """The mark that `--map deleted=COLUMN` or `--map deleted=COLUMN=VALUE,VALUE` names."""
    if values:
        alternatives = [re.escape(value.strip().lower()) for value in values.split(",")]
        return DeletionMark(field, re.compile("|".join(alternatives)))
    usual = [] if field.path else hiding_marks([field.column])
    return usual[0] if usual else DeletionMark(field)


def is_hidden(marks: Iterable[DeletionMark], row: SourceRecord) -> bool:
    return any(mark.hides_row(row) for mark in marks)


def unknown_status(marks: Iterable[DeletionMark], row: SourceRecord) -> str | None:
    """`COLUMN=VALUE`, for a row that is not hidden but whose status may mean that it should be."""
    for mark in marks:
        if mark.hides is _HIDDEN_STATUS and mark.value(row) not in _LIVE_STATUSES:
            return f"{mark.column}={mark.value(row)[:_STATUS_CHARS_SHOWN]}"
    return None


def _find_marks(columns: Iterable[str], words: str, statuses: re.Pattern[str]) -> list[DeletionMark]:
    """The status columns, and the flags that have one of these words in their name."""
    marks = []
    for name in columns:
        if _STATUS_COLUMN.fullmatch(normalize_name(name)):
            marks.append(DeletionMark(ColumnPath(name), statuses))
        elif re.fullmatch(_FLAG_COLUMN.format(words), normalize_name(name)):
            marks.append(DeletionMark(ColumnPath(name)))
    return marks
