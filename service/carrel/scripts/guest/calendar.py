"""The names and the month lengths of `calendar`."""

from datetime import date

month_name = ["", *[date(2001, month, 1).strftime("%B") for month in range(1, 13)]]
month_abbr = [name[:3] for name in month_name]
day_name = [date(2001, 1, day).strftime("%A") for day in range(1, 8)]
day_abbr = [name[:3] for name in day_name]


def isleap(year: int) -> bool:
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


def weekday(year: int, month: int, day: int) -> int:
    return date(year, month, day).weekday()


def monthrange(year: int, month: int) -> tuple[int, int]:
    first = date(year, month, 1)
    following = date(year + month // 12, month % 12 + 1, 1)
    return first.weekday(), (following - first).days
