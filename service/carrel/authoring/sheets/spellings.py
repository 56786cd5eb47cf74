"""Reads one number or date as people spell it. Where two readings are possible, it gives both."""

import calendar
import re
from datetime import date, datetime, time
from typing import NamedTuple

from carrel.authoring.sheets.values import MOST_DIGITS

LONGEST = 50
"""No longer text is taken for a number or a date."""
ID = re.compile(rf"0[0-9][0-9 ]*|[0-9]{{{MOST_DIGITS + 1},}}|\+[0-9][0-9 ]{{7,}}")
"""Digits that are no amount: with a leading zero, too many for a sheet, or a telephone number."""

_CURRENCY = (
    r"(?:[A-Z]{1,2})?\$|[£€¥₹₽₩₪₺₫฿]|kr\.?|zł|Kč|Ft|Fr\.|"
    r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|AED"
)
_AMOUNT = re.compile(
    rf"""(?P<open>\()? (?P<sign>[-−–+])? \s? (?P<before>{_CURRENCY})? \s* (?P<inner>[-−–(])?
    (?P<digits>[0-9.,](?:[0-9.,'’\s]*[0-9])?) (?P<power>[eE][-+][0-9]{{1,2}})?
    \s? (?P<after>%|{_CURRENCY})? (?P<end>[-)])?""",
    re.VERBOSE,
)
_NIL = re.compile(rf"({_CURRENCY})\s*[-–]|[-–]\s*({_CURRENCY})")
"""Zero, as a sheet's accounting format shows it."""
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{2,3}})*{0}[0-9]{{3}}"
_WITH_POINT = re.compile(r"(?:[0-9]*|{})(?:\.[0-9]+)?".format(_GROUPED.format(r"[,'’ \xa0\u202f\u2009]")))
_WITH_COMMA = re.compile(r"(?:[0-9]*|{})(?:,[0-9]+)?".format(_GROUPED.format(r"[.'’ \xa0\u202f\u2009]")))
_NOT_DIGIT_OR_POINT = re.compile(r"[^0-9.]")

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_name) if name}
_MONTHS |= {name[:3]: number for name, number in _MONTHS.items()} | {"sept": 9}
_TIME = r"(?:,?[ T](?P<time>\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?) ?(?P<half>[AaPp][Mm])?)?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    re.compile(pattern + _TIME, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
        rf"(?P<day>\d{{1,2}})(?P<either>[-/])(?P<month>\d{{1,2}})[-/]{_YEAR}",
        r"(?P<day>\d{1,2})\. ?(?P<month>\d{1,2})\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>[01]\d)\.(?P<year>\d\d)",
        rf"{_DAY}[- ](?P<month>[A-Za-z]{{3,9}})\.?,?[- ]{_YEAR}",
        rf"(?P<month>[A-Za-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})",
    )
]
_FIRST_YEAR_OF_LAST_CENTURY = 50


class Readings(NamedTuple):
    """What a text means in either of two conventions. A reading that is not possible is None."""

    first: int | float | date | None
    """With a decimal point, or with the day first."""
    second: int | float | date | None
    """With a decimal comma, or with the month first."""
    unit: str = ""
    """A currency, or `%`."""


def read_number(text: str) -> Readings | None:
    """Read an amount such as `1,234.50`, `(12,5 €)` or `7%`."""
    found = _AMOUNT.fullmatch(text)
    if found is None:
        nil = _NIL.fullmatch(text)
        return Readings(0, 0, nil[1] or nil[2]) if nil else None
    opens_bracket = bool(found["open"]) or found["inner"] == "("
    if opens_bracket != (found["end"] == ")"):
        return None
    digits = found["digits"]
    is_negative = bool(found["inner"] or found["end"]) or found["sign"] not in (None, "+")
    power = int(found["power"][1:]) if found["power"] else 0
    if found["after"] == "%":
        power -= 2
    with_point = with_comma = None
    if _WITH_POINT.fullmatch(digits):
        with_point = _number(digits, power, is_negative)
    if _WITH_COMMA.fullmatch(digits):
        with_comma = _number(digits.replace(".", "").replace(",", "."), power, is_negative)
    if with_point is None and with_comma is None:
        return None
    return Readings(with_point, with_comma, found["before"] or found["after"] or "")


def read_date(text: str) -> Readings | None:
    """Read a date such as `2025-04-03`, `03/04/25 9:30` or `3 April 2025`."""
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if found is None:
        return None
    year = int(found["year"])
    if len(found["year"]) == 2:
        year += 2000 if year < _FIRST_YEAR_OF_LAST_CENTURY else 1900
    month = int(found["month"]) if found["month"].isdigit() else _MONTHS.get(found["month"].lower(), 0)
    day = int(found["day"])
    day_first = _moment(year, month, day, found)
    month_first = _moment(year, day, month, found) if "either" in found.re.groupindex else day_first
    return Readings(day_first, month_first) if day_first or month_first else None


def _number(digits: str, power: int, is_negative: bool) -> int | float:
    plain = _NOT_DIGIT_OR_POINT.sub("", digits)
    number = float(f"{plain}e{power}") if power or "." in plain else int(plain)
    return -number if is_negative else number


def _moment(year: int, month: int, day: int, found: re.Match[str]) -> date | None:
    try:
        if not found["time"]:
            return date(year, month, day)
        hour, _, rest = found["time"].partition(":")
        if found["half"]:
            hour = str(int(hour) % 12 + (12 if found["half"].lower() == "pm" else 0))
        return datetime.combine(date(year, month, day), time.fromisoformat(f"{hour:0>2}:{rest}"))
    except ValueError:
        return None
