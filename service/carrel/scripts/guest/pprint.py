"""`pprint`, which here prints a value on one line."""

from typing import Any


def pformat(value: Any, **layout: Any) -> str:
    return repr(value)


def pprint(value: Any, **layout: Any) -> None:
    print(repr(value))


pp = pprint
