"""Shows a cell's date, time or duration by its number format. `numbers.py` calls it with the format's tokens.

A sheet stores these as a *serial number*: the days since its epoch, with the time of day as the fraction.
"""

import calendar
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta

_FIELD = re.compile(r"y+|m+|d+|h+|s+|e+|g+|a{3,}|\[(h+|m+|s+)\]|am/pm|a/p", re.IGNORECASE)
"""A token that stands for part of a date. In brackets it is a duration's total, as in `[h]:mm`."""
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_SECONDS_IN_DAY = 86400
_EPOCH = datetime(1899, 12, 30)
_EPOCH_1904 = datetime(1904, 1, 1)
_LAST_DAY = 2_957_000  # in the year 9999, from either epoch
_FALSE_LEAP_DAY = 60  # Excel counts a 29 February 1900, which there never was
_MOST_DECIMALS = 3


def is_date_format(tokens: list[str]) -> bool:
    """Whether a section of a number format is for a date or a time.

    Programs write `0.00 USD` without quotes, and its letters are not seconds and days.
    """
    has_digits = "#" in tokens or ("0" in tokens and tokens[tokens.index("0") - 1] != ".")
    return not has_digits and any(map(_FIELD.fullmatch, tokens))


def serial_number(stamp: str, since_1904: bool = False) -> float:
    """Convert a date or time in ISO 8601 to its serial number."""
    epoch = _EPOCH_1904 if since_1904 else _EPOCH
    if "-" not in stamp:  # a time alone
        stamp = f"{epoch:%F}T{stamp.lstrip('T')}"
    moment = datetime.fromisoformat(stamp).replace(tzinfo=None)
    return (moment - epoch) / timedelta(days=1)


def date_value(days: float, tokens: list[str], since_1904: bool) -> date | time | timedelta | None:
    """Convert a serial number to the kind of value that its format shows. None if no date has this number."""
    fields = [token.lower() for token in tokens if _FIELD.fullmatch(token)]
    if abs(days) > _LAST_DAY:
        return None
    elapsed = timedelta(milliseconds=round(days * _SECONDS_IN_DAY * 1000))
    letters = {field[0] for field in fields}
    shows_time = not letters.isdisjoint("hs")
    if "[" in letters:
        return elapsed
    if days < 0 and not since_1904:
        return None
    moment = _epoch_for(days, since_1904) + elapsed
    if shows_time and letters.isdisjoint("yde") and days < 1:
        return moment.time()
    return moment if shows_time or moment.time() != time() else moment.date()


def format_date(
    days: float, tokens: list[str], since_1904: bool, literal: Callable[[str], str]
) -> str | None:
    """Show a serial number as a date. Returns None if no date has this number.

    `literal` gives the text of a token that is no field.
    """
    fields = {index: token.lower() for index, token in enumerate(tokens) if _FIELD.fullmatch(token)}
    is_duration = any(field.startswith("[") for field in fields.values())
    if abs(days) > _LAST_DAY or (days < 0 and not is_duration and not since_1904):
        return None
    decimals = min(tokens.count("0"), _MOST_DECIMALS)  # of a second
    seconds, fraction = divmod(round(abs(days) * _SECONDS_IN_DAY * 10**decimals), 10**decimals)
    moment = _epoch_for(days, since_1904) + timedelta(seconds=seconds)

    fraction_digits = iter(f"{fraction:0{decimals}}")
    pieces = [next(fraction_digits, "0") if token == "0" else literal(token) for token in tokens]
    has_am_pm = any("/" in field for field in fields.values())
    letters = [field.strip("[]")[0] for field in fields.values()]
    for position, (index, field) in enumerate(fields.items()):
        if field.startswith("["):
            total = seconds // _SECONDS_IN[letters[position]]
            pieces[index] = str(total).zfill(len(field.strip("[]")))
        elif field in ("m", "mm") and _means_minutes(letters, position):
            pieces[index] = str(moment.minute).zfill(len(field))
        else:
            pieces[index] = _format_field(field, moment, has_am_pm)
    text = "".join(pieces).strip()
    return f"-{text}" if days < 0 else text


def _epoch_for(days: float, since_1904: bool) -> datetime:
    if since_1904:
        return _EPOCH_1904
    return _EPOCH + timedelta(days=1) if days < _FALSE_LEAP_DAY else _EPOCH


def _means_minutes(letters: list[str], position: int) -> bool:
    """Whether the `m` at this position among the fields is minutes and not the month."""
    follows_hours = position > 0 and letters[position - 1] == "h"
    precedes_seconds = position + 1 < len(letters) and letters[position + 1] == "s"
    return follows_hours or precedes_seconds


def _format_field(field: str, moment: datetime, has_am_pm: bool) -> str:
    letter = field[0]
    if "/" in field:
        before_noon, after_noon = field.upper().split("/")
        return before_noon if moment.hour < 12 else after_noon
    if letter in "ye":
        return f"{moment.year % 100:02}" if field in ("y", "yy") else str(moment.year)
    if letter == "g":  # the name of an era, whose year `e` is given in full
        return ""
    if letter in "mda" and len(field) > 2:
        name = calendar.month_name[moment.month] if letter == "m" else calendar.day_name[moment.weekday()]
        if field == "mmmmm":
            return name[0]
        return name[:3] if len(field) == 3 else name
    hour = (moment.hour % 12 or 12) if has_am_pm else moment.hour
    number = {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}[letter]
    return str(number).zfill(min(len(field), 2))
