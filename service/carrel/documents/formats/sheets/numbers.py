"""Shows a cell's value as its number format does (ECMA-376 part 1, 18.8.31), with English separators and names.

A format's *code*, such as `#,##0.00;(#,##0.00)`, has up to four *sections*: for positive numbers, negative
ones, zero and text. `format_number` splits the code into tokens, chooses the section, and fills in its digit
*placeholders* (`0`, `#` and `?`). Dates are left to `dates.py`.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.sheets import dates
from carrel.documents.formats.sheets.grid import Value

_TOKEN = re.compile(
    r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[-+]|y+|m+|d+|h+|s+|e+|g+|a{3,}|.',
    re.IGNORECASE | re.DOTALL,
)
_CONDITION = re.compile(r"\[(?P<operator>[<>=]{1,2})\s*(?P<limit>-?[\d.]+)\]")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_PLACEHOLDERS = ("0", "#", "?")
_NEGATIVE_SIGNS = {"-", "\\-", "(", "\\("}
_LEAST_INEXACT = 2**53
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)

BUILT_IN = {
    0: "General",
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
    **dict.fromkeys((20, 32), "h:mm"),
    **dict.fromkeys((21, 33), "h:mm:ss"),
    **dict.fromkeys((5, 6, 42), "$#,##0;($#,##0)"),
    **dict.fromkeys((7, 8, 44), "$#,##0.00;($#,##0.00)"),
    **dict.fromkeys((37, 38, 41), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40, 43), "#,##0.00;(#,##0.00)"),
    # These follow the reader's country, so they are given in the one order that nobody misreads.
    **dict.fromkeys((14, *range(27, 32), *range(34, 37), *range(50, 59)), "yyyy-mm-dd"),
    22: "yyyy-mm-dd hh:mm",
}
"""The codes of the formats that a workbook refers to by number alone."""


class _Section(NamedTuple):
    tokens: list[str]
    condition: Callable[[float], bool] | None = None
    """Tests whether the section is for a value, if it starts with a condition such as `[>100]`."""
    is_date: bool = False


_GENERAL_SECTION = _Section(["General"])


def format_number(value: float, code: str, since_1904: bool = False) -> str:
    """Show a number in the format `code`. `since_1904` says that the workbook counts its days from that year."""
    if code == "General" or not math.isfinite(value):
        return _general(value)
    section, needs_minus = _choose_section(_sections(code), value)
    if section.is_date:
        return dates.format_date(value, section.tokens, since_1904, _literal) or _general(value)
    text = text_marks.one_line(_format_magnitude(abs(value), section.tokens))
    if not text:
        return text_marks.hidden(_general(value)) if value else ""
    if needs_minus and value < 0 and re.search("[1-9]", text):  # what rounds to zero has no sign
        return "-" + text
    return text


def typed_value(value: float, code: str, since_1904: bool = False) -> Value:
    """Return what a stored number stands for: a date, an id whose zeros the format supplies, or a number."""
    if code != "General" and math.isfinite(value):
        section = _sections(code)[0]
        if section.is_date and (moment := dates.date_value(value, section.tokens, since_1904)) is not None:
            return moment
        if code.startswith("00") and not code.strip("0-\\ ") and value.is_integer():
            return format_number(value, code)
    return int(value) if value.is_integer() and abs(value) < _LEAST_INEXACT else value


def is_date_code(code: str) -> bool:
    return _sections(code)[0].is_date


def format_text(text: str, code: str) -> str:
    """Show a text in the format `code`, which may put words around it, as `"INV-"@` does."""
    if "@" not in code:
        return text
    tokens = _split_sections(code)[-1]
    if "@" not in tokens:
        return text
    return "".join(text if token == "@" else _literal(token) for token in tokens)


def _general(value: float) -> str:
    """Show a number without a format, with the 15 digits that a sheet keeps."""
    return f"{value:.15g}".upper()


@cache
def _split_sections(code: str) -> list[list[str]]:
    """Split a code into the tokens of each section."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


@cache
def _sections(code: str) -> list[_Section]:
    """Parse the sections that are for numbers."""
    sections = [
        _Section(tokens, _condition_in(tokens), dates.is_date_format(tokens))
        for tokens in _split_sections(code)[:3]
        if "@" not in tokens
    ]
    return sections if sections and code else [_GENERAL_SECTION]


def _condition_in(tokens: list[str]) -> Callable[[float], bool] | None:
    found = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    if found is None:
        return None
    compare = _OPERATORS.get(found["operator"], operator.ne)
    return lambda value: compare(value, float(found["limit"]))


def _choose_section(sections: list[_Section], value: float) -> tuple[_Section, bool]:
    """Return the section for this value, and whether a minus must be added: one for negatives has its own."""
    if any(section.condition for section in sections):
        for section in sections:
            if section.condition is None or section.condition(value):
                return section, _NEGATIVE_SIGNS.isdisjoint(section.tokens)
        return _GENERAL_SECTION, True
    if value < 0 and len(sections) > 1:
        for_positives, for_negatives = sections[:2]
        # Where red alone marks a loss, the text has no other way to show it.
        look_the_same = _literals(for_positives.tokens).strip() == _literals(for_negatives.tokens).strip()
        return for_negatives, look_the_same
    if value == 0 and len(sections) > 2:
        return sections[2], True
    return sections[0], True


def _literal(token: str) -> str:
    """Return the text that a token shows of itself, without the value."""
    first = token[0]
    if first == "[":  # `[$€-407]` is a currency and its locale; colours and conditions show nothing
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if len(token) == 1:
        return token
    if first == '"':
        return token.strip('"')
    if first == "\\":
        return token[1:]
    if first == "_":  # a space as wide as the next character
        return " "
    if first == "*":  # the next character, repeated to fill the cell
        return ""
    return token


def _literals(tokens: list[str]) -> str:
    return "".join(map(_literal, tokens))


def _placeholder_indexes(tokens: list[str]) -> list[int]:
    return [index for index, token in enumerate(tokens) if token in _PLACEHOLDERS]


def _point_index(tokens: list[str]) -> int:
    """Return where the decimal point is, or the end if there is none."""
    return tokens.index(".") if "." in tokens else len(tokens)


def _format_magnitude(value: float, tokens: list[str]) -> str:
    """Show a number that is not negative by one section's tokens."""
    placeholders = _placeholder_indexes(tokens)
    if not placeholders:
        return "".join(_general(value) if token.lower() == "general" else _literal(token) for token in tokens)
    exact = Decimal(_general(value)).scaleb(2 * tokens.count("%"))
    if "/" in tokens and tokens.index("/") - 1 in placeholders:
        return _format_fraction(exact, tokens, placeholders)
    for index, token in enumerate(tokens):
        if token.lower() in ("e+", "e-"):
            return _format_scientific(exact, tokens[:index], token, tokens[index + 1 :])
    return _format_decimal(exact, tokens)


def _format_decimal(value: Decimal, tokens: list[str]) -> str:
    point = _point_index(tokens)
    placeholders = _placeholder_indexes(tokens)
    # A comma among the placeholders before the point groups the thousands. Any later one divides by 1,000.
    first_placeholder = placeholders[0] if placeholders else len(tokens)
    commas = [index for index, token in enumerate(tokens) if token == "," and index > first_placeholder]
    grouping_commas = [comma for comma in commas if any(comma < index < point for index in placeholders)]
    value = value.scaleb(-3 * (len(commas) - len(grouping_commas)))

    decimal_places = sum(index > point for index in placeholders)
    rounded = value.quantize(Decimal(1).scaleb(-decimal_places), context=_EXACT)
    whole, _, decimals = f"{rounded:f}".partition(".")
    whole_tokens = [token for index, token in enumerate(tokens[:point]) if index not in commas]
    text = _format_integer(whole.lstrip("0"), whole_tokens, grouped=bool(grouping_commas))
    digits = iter(decimals.rstrip("0"))
    for index, token in enumerate(tokens[point:], point):
        if token in _PLACEHOLDERS:
            text += next(digits, "0" if token == "0" else "")
        elif index not in commas:
            text += _literal(token)
    return text


def _format_integer(digits: str, tokens: list[str], grouped: bool = False) -> str:
    """Fill the placeholders from the right. The first takes all the digits that are left."""
    placeholders = _placeholder_indexes(tokens)
    if not placeholders:
        return _literals(tokens) + digits
    if "0" in tokens:  # from the first `0` on, every placeholder shows a digit
        digits = digits.zfill(len(placeholders) - placeholders.index(tokens.index("0")))
    pieces = ["" if token in _PLACEHOLDERS else _literal(token) for token in tokens]
    for power, digit in enumerate(reversed(digits)):
        index = placeholders[max(len(placeholders) - 1 - power, 0)]
        separator = "," if grouped and power > 0 and power % 3 == 0 else ""
        pieces[index] = digit + separator + pieces[index]
    return "".join(pieces)


def _format_scientific(value: Decimal, mantissa: list[str], marker: str, exponent: list[str]) -> str:
    """Show a number as `1.5E+03`. With three placeholders before the point, the power is a multiple of three."""
    point = _point_index(mantissa)
    step = max(1, len(_placeholder_indexes(mantissa[:point])))
    decimal_places = len(_placeholder_indexes(mantissa[point:]))
    power = value.adjusted() // step * step if value else 0
    if round(value.scaleb(-power), decimal_places) >= 10**step:
        power += step
    sign = "+" if marker.endswith("+") else ""  # `E+` shows both signs, and `E-` only a minus
    if power < 0:
        sign = "-"
    mantissa_text = _format_decimal(value.scaleb(-power), mantissa)
    return mantissa_text + marker[0] + sign + _format_integer(str(abs(power)), exponent)


def _format_fraction(value: Decimal, tokens: list[str], placeholders: list[int]) -> str:
    """Show a number as `2 1/2`, or as `5/2` where the format has no place for a whole part."""
    slash = tokens.index("/")
    start = slash
    while start - 1 in placeholders:
        start -= 1
    end = slash + 1
    while end < len(tokens) and (tokens[end] in _PLACEHOLDERS or tokens[end].isdecimal()):
        end += 1

    denominator = _denominator(value, "".join(tokens[slash + 1 : end]))
    numerator = int((value * denominator).to_integral_value(ROUND_HALF_UP))
    whole = 0
    if placeholders[0] < start:
        whole, numerator = divmod(numerator, denominator)

    whole_digits = "" if numerator and not whole else str(whole)
    text = _format_integer(whole_digits, [token for token in tokens[:start] if token != ","])
    if numerator:
        text += f"{numerator}/{denominator}"
    return text + _literals(tokens[end:])


def _denominator(value: Decimal, pattern: str) -> int:
    """Return the number that the format has below the slash, or else the best one with that many digits."""
    if pattern.isdecimal() and int(pattern) > 0:
        return int(pattern)
    largest = max(1, 10 ** len(pattern) - 1)
    return Fraction(value).limit_denominator(largest).denominator
