"""A sheet's dates and times, which are stored as a number of days."""

import calendar
import re
from collections.abc import Callable
from datetime import datetime, timedelta

_FIELD = re.compile(r"y+|m+|d+|h+|s+|e+|g+|a{3,}|\[(h+|m+|s+)\]|am/pm|a/p", re.IGNORECASE)
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_EPOCH, _EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)


def is_format(tokens: list[str]) -> bool:
    """Programs write `0.00 USD` without quotes, and its letters are not seconds and days."""
    has_digits = "#" in tokens or ("0" in tokens and tokens[tokens.index("0") - 1] != ".")
    return not has_digits and any(map(_FIELD.fullmatch, tokens))


def serial(stamp: str, since_1904: bool = False) -> float:
    """The number that stands for a date or time in ISO 8601."""
    epoch = _EPOCH_1904 if since_1904 else _EPOCH
    moment = datetime.fromisoformat(stamp if "-" in stamp else f"{epoch:%F}T{stamp.lstrip('T')}")
    return (moment.replace(tzinfo=None) - epoch) / timedelta(days=1)


def format_date(
    days: float, tokens: list[str], since_1904: bool, literal: Callable[[str], str]
) -> str | None:
    """None if no date has this number."""
    fields = {at: token.lower() for at, token in enumerate(tokens) if _FIELD.fullmatch(token)}
    is_duration = any(field[0] == "[" for field in fields.values())
    if abs(days) > 2_957_000 or (days < 0 and not is_duration and not since_1904):
        return None
    decimals = min(tokens.count("0"), 3)
    seconds, part = divmod(round(abs(days) * 86400 * 10**decimals), 10**decimals)
    # Excel counts a 29 February 1900, which there never was.
    epoch = _EPOCH_1904 if since_1904 else _EPOCH + timedelta(days=days < 60)
    moment = epoch + timedelta(seconds=seconds)
    has_noon = any("/" in field for field in fields.values())
    letters = ["", *(field.strip("[]")[0] for field in fields.values()), ""]
    digits = iter(f"{part:0{decimals}}")
    pieces = [next(digits, "0") if token == "0" else literal(token) for token in tokens]
    for rank, (at, field) in enumerate(fields.items(), 1):
        if field[0] == "[":
            pieces[at] = f"{seconds // _SECONDS[field[1]]:0{len(field) - 2}}"
        elif field in ("m", "mm") and (letters[rank - 1] == "h" or letters[rank + 1] == "s"):
            pieces[at] = f"{moment.minute:0{len(field)}}"
        else:
            pieces[at] = _field(field, moment, has_noon)
    return "-" * (days < 0) + "".join(pieces).strip()


def _field(field: str, moment: datetime, has_noon: bool) -> str:
    letter, length = field[0], len(field)
    if "/" in field:
        return field.upper().split("/")[moment.hour >= 12]
    if letter in "ye":
        return f"{moment.year % 100:02}" if field in ("y", "yy") else str(moment.year)
    if letter == "g":  # the name of an era, whose year `e` is given in full
        return ""
    if letter in "mda" and length > 2:
        name = calendar.month_name[moment.month] if letter == "m" else calendar.day_name[moment.weekday()]
        return name[0] if field == "mmmmm" else name[:3] if length == 3 else name
    hour = (moment.hour % 12 or 12) if has_noon else moment.hour
    number = {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}[letter]
    return f"{number:0{min(length, 2)}}"
