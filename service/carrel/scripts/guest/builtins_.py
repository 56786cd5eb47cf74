"""The functions and methods that `rewrites.py` calls in place of Monty's own."""

import sys
from collections import Counter, namedtuple
from copy import deepcopy
from datetime import date, timedelta
from itertools import count
from pathlib import Path
from typing import Any

IsoCalendarDate = namedtuple("IsoCalendarDate", ["year", "week", "weekday"])
_MOST_YIELDED = 1_000_000
_MICROSECONDS = (1, 1000, 10**6, 60 * 10**6, 3600 * 10**6, 86400 * 10**6, 604800 * 10**6)

# Ordering. Monty compares no paths, and its callbacks cannot use files, so the keys are worked out first.


def _keys(items: list[Any], key: Any) -> list[Any]:
    keys = items if key is None else [key(item) for item in items]
    if not keys:
        return keys
    if isinstance(keys[0], Path):
        return [path.parts for path in keys]
    if isinstance(keys[0], tuple) and any(isinstance(field, Path) for field in keys[0]):
        return [[field.parts if isinstance(field, Path) else field for field in fields] for fields in keys]
    return keys


def sorted_(values: Any, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(values)
    keys = _keys(items, key)
    if keys is items:
        return sorted(items, reverse=reverse)
    return [
        items[index] for index in sorted(range(len(items)), key=lambda index: keys[index], reverse=reverse)
    ]


def method_sort(items: Any, key: Any = None, reverse: bool = False) -> None:
    items[:] = sorted_(items, key, reverse)


def _extreme(choose: Any, values: Any, key: Any, options: Any) -> Any:
    items = list(values[0] if len(values) == 1 else values)
    if not items:
        return choose(items, **options)
    keys = _keys(items, key)
    return items[choose(range(len(items)), key=lambda index: keys[index])]


def min_(*values: Any, key: Any = None, **options: Any) -> Any:
    return _extreme(min, values, key, options)


def max_(*values: Any, key: Any = None, **options: Any) -> Any:
    return _extreme(max, values, key, options)


def map_(function: Any, *columns: Any) -> Any:
    if len(columns) == 1:
        return iter([function(value) for value in columns[0]])
    return iter([function(*values) for values in zip(*columns)])  # noqa: B905


# Iterating no further than CPython does.

iter_ = iter


def enumerate_(iterable: Any, start: int = 0) -> Any:
    return map(lambda index, item: (index, item), count(start), iterable)


def zip_(*columns: Any) -> Any:
    return map(lambda *items: items, *columns) if columns else []


class _Until:
    def __init__(self, found: list[Any], items: Any) -> None:
        self._found = found
        self._items = iter(items)

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        if self._found:
            raise StopIteration
        return next(self._items)


def until(found: list[Any], items: Any) -> Any:
    """The items, of which no more are used up once something is found."""
    if isinstance(items, (list, tuple, str, set, dict)):
        return items
    return _Until(found, items)


class Gathered:
    """What a generator function has yielded. See `generators.py`."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._snapshots: list[tuple[Any, Any]] = []

    def add(self, value: Any) -> None:
        if len(self._values) == _MOST_YIELDED:
            raise RuntimeError(
                f"a generator is worked out whole, and this one yields over {_MOST_YIELDED} values"
            )
        self._values.append(value)
        for part in value if isinstance(value, tuple) else (value,):
            if isinstance(part, (list, dict, set)):
                self._snapshots.append((part, part.copy()))

    def add_all(self, values: Any) -> None:
        for value in values:
            self.add(value)

    def values(self, error: Exception | None = None) -> Any:
        """An iterator. An `error` is raised only when the values before it have been used."""
        for part, snapshot in self._snapshots:
            if part != snapshot:
                raise RuntimeError(
                    "a generator is worked out whole, and this one changes what it has yielded"
                )
        return iter(self._values) if error is None else _ThenFailing(self._values, error)


class _ThenFailing:
    def __init__(self, values: list[Any], error: Exception) -> None:
        self._waiting = values[::-1]
        self._error = error

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        if not self._waiting:
            raise self._error
        return self._waiting.pop()


# Statements


def delete(container: Any, key: Any) -> None:
    if isinstance(container, Counter):
        container.pop(key, None)
    else:
        container.pop(key)


def exit_(status: Any = 0) -> None:
    raise SystemExit(str(status) if status else "exit(0)")


# Files


def open_(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: Any = None,
    errors: Any = None,
    newline: Any = None,
) -> Any:
    if encoding and encoding.lower() not in ("utf-8", "utf8"):
        import carrel_host  # type: ignore[import-not-found]

        carrel_host.use_encoding(encoding)
    return open(file, mode, newline=newline)


def loaded(value: Any) -> Any:
    """Monty's `list` and its like cannot wait for a file, so one is fetched before they get it."""
    if type(value).__name__.endswith(("TextIOWrapper", "BufferedReader")):
        value.seek(value.tell())
    return value


def method_open(path: Any, *arguments: Any, **options: Any) -> Any:
    return open_(path, *arguments, **options)


def method_read_text(path: Any, encoding: Any = None, **options: Any) -> Any:
    return open_(path, encoding=encoding, **options).read()


def method_write_text(path: Any, text: str, **options: Any) -> Any:
    return open_(path, "w", **options).write(text)


def method_writelines(file: Any, lines: Any) -> None:
    file.write("".join(lines))


def write_out(text: str) -> None:
    print(text, end="")


def print_(*values: Any, sep: Any = None, end: Any = None, file: Any = None, flush: bool = False) -> None:
    text = (" " if sep is None else sep).join([str(value) for value in values])
    text += "\n" if end is None else end
    if file is None or file is sys.stdout or file is sys.stderr:
        write_out(text)
    else:
        file.write(text)


# Paths


def method_is_relative_to(path: Path, other: Any) -> bool:
    start = Path(other).parts
    return path.parts[: len(start)] == start


def method_relative_to(path: Path, other: Any) -> Path:
    if not method_is_relative_to(path, other):
        raise ValueError(f"'{path}' is not in the subpath of '{other}'")
    return Path("/".join(path.parts[len(Path(other).parts) :]))


def method_touch(path: Path, exist_ok: bool = True) -> None:
    if not path.exists():
        path.write_text("")


def parents(path: Any) -> Any:
    if not isinstance(path, Path):
        return path.parents
    found = []
    while path.parent != path and path.parts:
        path = path.parent
        found.append(path)
    return found


# Dataclasses


def asdict(record: Any) -> dict[str, Any]:
    return {name: _as_plain(getattr(record, name)) for name in record.__dataclass_fields__}


def _as_plain(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        return asdict(value)
    if isinstance(value, dict):
        return {key: _as_plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [_as_plain(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return deepcopy(value)


# Text and dates


def maketrans(old: Any, new: str = "", dropped: str = "") -> dict[int, Any]:
    pairs = old.items() if isinstance(old, dict) else zip(old, new, strict=True)
    table = {ord(key) if isinstance(key, str) else key: value for key, value in pairs}
    for letter in dropped:
        table[ord(letter)] = None
    return table


def method_translate(text: str, table: dict[int, Any]) -> str:
    pieces = [table.get(ord(letter), letter) for letter in text]
    return "".join([chr(piece) if isinstance(piece, int) else piece or "" for piece in pieces])


def method_strptime(owner: Any, text: str, form: str) -> Any:
    """Monty takes `24` for the year 24, so a script that tries `%Y` before `%y` would not notice."""
    moment = owner.strptime(text, form)
    if "%Y" in form and isinstance(moment, date) and f"{moment.year:04d}" not in text:
        raise ValueError(f"time data {text!r} does not match format {form!r}")
    return moment


def timedelta_(
    days: float = 0,
    seconds: float = 0,
    microseconds: float = 0,
    milliseconds: float = 0,
    minutes: float = 0,
    hours: float = 0,
    weeks: float = 0,
) -> timedelta:
    """Monty's takes only whole numbers. What is left of a microsecond is rounded to the even one."""
    amounts = (microseconds, milliseconds, seconds, minutes, hours, days, weeks)
    whole = 0
    rest = 0.0
    for amount, unit in zip(amounts, _MICROSECONDS, strict=True):
        if amount != 0:
            fraction = (amount - int(amount)) * float(unit)
            whole += int(amount) * unit + int(fraction)
            rest += fraction - int(fraction)
    whole += round(rest + whole % 2) - whole % 2
    return timedelta(seconds=whole // 10**6, microseconds=whole % 10**6)


def method_isocalendar(day: date) -> IsoCalendarDate:
    return IsoCalendarDate(int(day.strftime("%G")), int(day.strftime("%V")), day.isoweekday())
