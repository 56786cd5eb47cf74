"""Spells the number of a list item or a note in one of Word's number formats, such as `iv`, `3rd` or `Twelve`."""

from collections.abc import Callable
from functools import partial

from carrel.documents.formats.shared.text_marks import numeral

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_UNITS += [stem + "teen" for stem in ("thir", "four", "fif", "six", "seven", "eigh", "nine")]
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ORDINALS |= {"nine": "ninth", "twelve": "twelfth", "ty": "tieth"}
_RUSSIAN = "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ"
_HIGHEST = 4000


def spell(count: int, number_format: str, gap: Callable[[str], None]) -> str:
    """Spell a number in that format. One that is not known here gives digits, which is reported to `gap`."""
    if number_format not in _FORMATS:
        gap("some list or note numbers are given in digits, where Word shows other signs")
        return str(count)
    if number_format != "none" and not 0 < count < _HIGHEST:
        return str(count)
    spelled = _FORMATS[number_format](count)
    return spelled.lower() if "lower" in number_format.lower() else spelled


def _letters(alphabet: str, count: int) -> str:
    """Count in the letters of an alphabet. After the last, they come again, doubled."""
    rounds, place = divmod(count - 1, len(alphabet))
    return alphabet[place] * (rounds + 1)


def _one_of(signs: str, count: int) -> str:
    return signs[count - 1] if count <= len(signs) else str(count)


def _ordinal(count: int) -> str:
    endings = {} if count % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{count}{endings.get(count % 10, 'th')}"


def _words(count: int) -> str:
    if count >= 100:
        hundreds, rest = divmod(count, 100)
        text = f"{_words(hundreds)} hundred"
        return f"{text} {_words(rest)}" if rest else text
    if count < 20:
        return _UNITS[count]
    tens, units = divmod(count, 10)
    text = _TENS[tens - 2]
    return f"{text}-{_UNITS[units]}" if units else text


def _ordinal_words(count: int) -> str:
    words = _words(count)
    ending = next((ending for ending in _ORDINALS if words.endswith(ending)), "")
    return words.removesuffix(ending) + _ORDINALS.get(ending, "th")


def _chinese(count: int) -> str:
    digits = ("", *"一二三四五六七八九")
    if count >= 100:
        return str(count)
    tens, units = divmod(count, 10)
    if tens == 0:
        return digits[units]
    if tens == 1:
        return f"十{digits[units]}"
    return f"{digits[tens]}十{digits[units]}"


_FORMATS: dict[str, Callable[[int], str]] = {
    **dict.fromkeys(("", "decimal", "decimalHalfWidth", "decimalFullWidth", "bullet"), str),
    **dict.fromkeys(("upperLetter", "lowerLetter"), partial(numeral, style="A")),
    **dict.fromkeys(("russianUpper", "russianLower"), partial(_letters, _RUSSIAN)),
    **dict.fromkeys(("upperRoman", "lowerRoman"), partial(numeral, style="I")),
    **dict.fromkeys(
        ("chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCountingThousand"),
        _chinese,
    ),
    **dict.fromkeys(
        ("decimalEnclosedCircle", "decimalEnclosedCircleChinese"), partial(_one_of, "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳")
    ),
    "none": lambda count: "",
    "decimalZero": "{:02}".format,
    "001, 002, 003, ...": "{:03}".format,
    "0001, 0002, 0003, ...": "{:04}".format,
    "numberInDash": "- {} -".format,
    "ordinal": _ordinal,
    "cardinalText": lambda count: _words(count).capitalize(),
    "ordinalText": lambda count: _ordinal_words(count).capitalize(),
    "chicago": partial(_letters, "*†‡§"),
    "ideographTraditional": partial(_one_of, "甲乙丙丁戊己庚辛壬癸"),
    "ganada": partial(_one_of, "가나다라마바사아자차카타파하"),
    "hebrew2": partial(_one_of, "אבגדהוזחטיכלמנסעפצקרשת"),
}
