"""The marks by which an application hides a row that it has not really deleted."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from carrel.legacy.source.column_mapping import ColumnPath, plain
from carrel.legacy.source.values import text_of

# After the English words come those of Spanish, Portuguese, French, Italian, German and Dutch.
_GONE = (
    "deleted?|deletion|del|removed|trash(ed)?|discarded|destroyed|tombstoned?|erased|purged"
    "|borrad[oa]|eliminad[oa]|eliminaci[oó]n|papelera"
    "|apagad[oa]|exclu[ií]d[oa]|exclus[aã]o|removid[oa]|deletad[oa]|lixeira"
    "|supprim[eé]e?|suppression|effac[eé]e?|corbeille"
    "|cancellat[oa]|cancellazione|eliminat[oa]|cestino"
    "|gel(ö|oe?)scht|l(ö|oe?)sch(datum|kennzeichen)|papierkorb"
    "|verwijderd|prullenbak"
)
_PUT_AWAY = (
    "archived?|hidden|conflict"
    "|archivad[oa]|ocult[oa]|arquivad[oa]|archiv(é|ée|ee)|archiviat[oa]|archiviert|gearchiveerd"
)
_BEFORE = "is|in|was|marked|date|time|es|esta|est|ist|en|fecha(de)?|data(de|di)?|datede|datum"
_AFTER = "at|on|time|ts|date|timestamp|flag|en|el|em|le|il|am|op"
_FLAG = f"(note|row)?({_BEFORE})?(soft)?({{}})({_AFTER})?(utc|ms)?"
_SHOWN = re.compile("(is)?(active|visible|alive|activ[oa]|ativ[oa]|actif|attiv[oa]|aktiv|actief)")
_STATUS = re.compile("(row|note|record|lifecycle)?(status|state)|estado|statut|[eé]tat|stato")
_NO = "f|false|n|no|fals[oa]|n[aã]o|non|faux|nein|falsch|nee"
_UNSET = re.compile(rf"|0+(\.0+)?|{_NO}|null|\0|-?infinity|(0000|0001|9999)-.*|1970-01-01[ t0:.+z]*")
_LIVE_STATUSES = ("", "normal", "active", "live", "published", "draft", "open", "visible")


class Mark(NamedTuple):
    field: ColumnPath
    hides: re.Pattern[str] | None = None
    """The values that hide a row, in lower case. By default, any that is set."""

    @property
    def column(self) -> str:
        return self.field.column

    def value(self, row: Mapping[Any, Any]) -> str:
        return text_of(self.field.value_in(row)).strip().lower()


_GONE_STATUS = re.compile(_FLAG.format(_GONE).replace("(soft)?", "[-_ ]?(soft[-_ ]?)?"))
_HIDDEN_STATUS = re.compile(f"{_GONE_STATUS.pattern}|{_PUT_AWAY}|inactive")
_FALSE = re.compile(f"0|{_NO}")


def deletion_marks(columns: Iterable[str]) -> list[Mark]:
    """For a session or a user, which is still there if it is only archived or inactive."""
    return _marks(columns, _GONE, _GONE_STATUS)


def hiding_marks(columns: Iterable[str]) -> list[Mark]:
    columns = list(columns)
    shown = [Mark(ColumnPath(name), _FALSE) for name in columns if _SHOWN.fullmatch(plain(name))]
    return _marks(columns, f"{_GONE}|{_PUT_AWAY}", _HIDDEN_STATUS) + shown


def asked_mark(field: ColumnPath, values: str) -> Mark:
    """From `--map deleted=COLUMN`, or `COLUMN=VALUE,VALUE`."""
    if values:
        return Mark(field, re.compile("|".join(re.escape(one.strip().lower()) for one in values.split(","))))
    usual = [] if field.path else hiding_marks([field.column])
    return usual[0] if usual else Mark(field)


def is_hidden(marks: Iterable[Mark], row: Mapping[Any, Any]) -> bool:
    return any(
        mark.hides.fullmatch(mark.value(row)) if mark.hides else not _UNSET.fullmatch(mark.value(row))
        for mark in marks
    )


def unknown_status(marks: Iterable[Mark], row: Mapping[Any, Any]) -> str | None:
    """`COLUMN=VALUE`, for a row that is not hidden but whose status may mean that it should be."""
    for mark in marks:
        if mark.hides is _HIDDEN_STATUS and mark.value(row) not in _LIVE_STATUSES:
            return f"{mark.column}={mark.value(row)[:40]}"
    return None


def _marks(columns: Iterable[str], words: str, statuses: re.Pattern[str]) -> list[Mark]:
    return [
        Mark(ColumnPath(name), statuses if _STATUS.fullmatch(plain(name)) else None)
        for name in columns
        if _STATUS.fullmatch(plain(name)) or re.fullmatch(_FLAG.format(words), plain(name))
    ]
